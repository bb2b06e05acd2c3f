"""Measure, on a sample of train, what would flatter a score: keys, entities, drift and leaks."""
