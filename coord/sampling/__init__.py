"""Draw configurations from a space. The coordinator and the Ray Tune adapter share this."""
