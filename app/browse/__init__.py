"""What the grid and the viewer show, as typed data.

IDs are text, since JavaScript rounds large numbers.
"""
