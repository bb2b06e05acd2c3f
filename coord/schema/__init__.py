"""The types that cross a border: a study as written, its plan, and its events."""
