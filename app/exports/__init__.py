"""What a user passes on: subsets, tables, pictures, the offline page, and a view's commands."""
