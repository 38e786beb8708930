"""Files at a URL. Only `stores` knows fsspec, and nothing here is imported for a local path."""
