"""Edits: a list of changes over a source, whose files stay as they are."""
