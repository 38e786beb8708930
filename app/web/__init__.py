"""The HTTP server: thin routes over the features' typed results."""
