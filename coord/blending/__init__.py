"""Weigh a blend's members by their out-of-fold predictions, and say what to expect of it."""
