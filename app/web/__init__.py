"""The HTTP server: thin routes over `views` and `render`."""
