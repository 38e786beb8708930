"""Tables of boxes or labels, and the reading of any table's file."""
