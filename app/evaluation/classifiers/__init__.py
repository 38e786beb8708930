"""A classifier's outputs on a dataset with one label an image, and how well it does."""
