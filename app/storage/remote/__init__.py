"""Files at a URL, read through fsspec. Nothing here is imported for a local path."""
