"""Many studies from one file: a base study and its variations."""
