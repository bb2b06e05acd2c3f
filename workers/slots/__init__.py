"""A worker's slots: which jobs run at once, and the Ray actors that run them."""
