"""Why an object has its verdict, in words, and what would change it."""
