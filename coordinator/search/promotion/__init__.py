"""The promotion rules. Each module is named for what it gives a promising trial more of."""
