"""Work on a large table that the client hands to the pool."""
