"""Any dataset in the format that a trainer reads. A converter knows only the index."""
