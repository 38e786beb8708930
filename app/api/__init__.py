"""The public Python functions. `docs/python.md` is their manual."""
