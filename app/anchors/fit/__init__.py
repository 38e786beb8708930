"""Anchor shapes fitted to a dataset, under the real assignment."""
