"""Images that the server draws: thumbnails, sheets and overlays, and their colours."""
