"""The public Python functions. The first line of each docstring goes into `docs/python.md`."""
