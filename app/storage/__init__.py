"""The caches, and finding and decoding files, on disk or at a URL."""
