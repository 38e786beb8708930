"""What leaves Anchorscope as a file."""
