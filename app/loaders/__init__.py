"""Samples and batches for training code."""
