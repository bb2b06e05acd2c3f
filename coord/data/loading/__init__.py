"""The ways from a study's tables to a `Dataset`."""
