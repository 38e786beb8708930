"""Readers: a module for each format, and the recognition that chooses between them."""
