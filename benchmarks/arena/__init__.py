"""coord on TabArena's tables and splits, beside the entries that TabArena has published."""
