"""The forms that a table may come in. `coord.tables` is the way in."""
