"""The public Python face. `docs/python.md` is its manual."""
