"""A finished model in use: its packages, and its scores on later rows."""
