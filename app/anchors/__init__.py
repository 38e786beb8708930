"""Anchor assignment, as detection frameworks do it, from the parts that a recipe names."""
