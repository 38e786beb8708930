"""Well-known datasets, fetched by name."""
