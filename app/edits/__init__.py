"""Edits: a list of changes over a source, whose files stay as they are.

A request or a fix becomes a `Plan`. `targets.py` records what its steps are about, `State` carries
them out on the source's rows, and `tables.py` makes the edited index. A new edit goes on from the
last state, and an undo starts again from the source. Whatever is costly or comes from a file, such
as a run, is joined to the source and then mapped by the rows in `index.origin`.
"""
