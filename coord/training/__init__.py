"""The one training loop, which workers and the Ray Tune adapter share."""
