"""A dataset as Arrow tables: building, caching, querying, and finding its images."""
