"""The store: where data, checkpoints and logs live, and under which keys."""
