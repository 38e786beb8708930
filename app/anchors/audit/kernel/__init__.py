"""The audit's compiled part. Importing it loads numba, so only `compiling.py` does.

Each function has a twin in the dense assignment and must give the same bits. numba widens to
float64 unless every operand is float32, hence the many `f32`s.
"""
