"""From a user's table to the encoded rows that a booster trains on."""
