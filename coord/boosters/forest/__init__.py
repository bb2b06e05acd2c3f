"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), which vote on a row's class."""
