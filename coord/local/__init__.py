"""The stack that coord runs by itself when there is no COORD_REDIS_URL."""
