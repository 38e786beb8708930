"""The audit's compiled part. Importing it loads numba, so only `compiling.py` does.

Each rule has a twin in the dense assignment and must give the same bits. numba widens to float64
unless every operand is float32, hence the many `f32`s.

A *plane* is one shape of one level. `bordered` means that the anchors which fail the border test
are left out, and `crowds` counts the crowds in `Workspace.crowds` that bar the anchors on them.
"""
