"""Fit what a member adds to a table: generated features, and a linear start."""
