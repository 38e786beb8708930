"""The review queue: the cases that it asks about, and what comes of each answer."""
