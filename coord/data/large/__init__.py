"""Encode a table that no process holds whole: a piece at a time, in a few passes."""
