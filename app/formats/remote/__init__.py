"""Datasets at a URL: bring into a mirror what the readers need, and no more."""
