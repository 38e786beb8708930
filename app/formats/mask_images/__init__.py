"""Masks as images: class indices, palettes, colours, and black and white."""
