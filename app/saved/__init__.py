"""Saved views and flags: the one thing that cannot be rebuilt, so it is never in the cache."""
