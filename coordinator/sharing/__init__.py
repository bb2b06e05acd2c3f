"""How studies share the pools: whose job goes next, and where."""
