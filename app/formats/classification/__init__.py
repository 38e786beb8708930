"""Formats with one label per image."""
