"""Every object's verdict at once. `docs/architecture.md` says why this is both exact and fast."""
