"""Compute a member's generated features and its start. `coord.features` fits them."""
