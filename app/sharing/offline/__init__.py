"""A view as one HTML file, which works from disk with no server and no network."""

from .page import offline_page, offline_size

__all__ = ["offline_page", "offline_size"]
