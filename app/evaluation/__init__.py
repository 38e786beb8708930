"""A model's predictions beside the truth."""
