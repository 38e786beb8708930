"""A model's predictions against the ground truth: reading them, matching them, and mAP."""
