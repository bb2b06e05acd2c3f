"""The search for a blend: which trial gets the next fold, and what to try next."""
