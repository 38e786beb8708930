"""A dataset as Arrow tables, and the fields, queries and selections over them."""
