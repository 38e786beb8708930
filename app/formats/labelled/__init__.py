"""Formats with one label a picture."""
