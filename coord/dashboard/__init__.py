"""`coord dashboard`: read-only pages of a fleet."""
