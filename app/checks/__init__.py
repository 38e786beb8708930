"""Findings that take more than reading the dataset."""
