"""What each screen shows, as typed data. IDs are text, since JavaScript rounds large numbers."""
