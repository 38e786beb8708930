"""What a user keeps or passes on: exports, saved views and flags, and a view's commands."""
