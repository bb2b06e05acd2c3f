"""A study for the eye: the HTML report, and the card that a notebook shows."""
