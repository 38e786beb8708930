"""What is worked out about a dataset, apart from its anchors."""
