"""The algorithm `auto`, on a booster's built-in space."""
