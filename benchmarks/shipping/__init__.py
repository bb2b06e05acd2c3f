"""What a shipped model gives beside its loss: decisions, intervals, speed, and use of text."""
