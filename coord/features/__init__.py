"""What a member of a blend adds to a table: generated features, and a linear start."""
