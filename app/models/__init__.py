"""A user's trained model: loading it, running it, and joining its outputs to a dataset."""
