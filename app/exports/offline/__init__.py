"""A view as one HTML file, which works from disk with no server and no network."""
