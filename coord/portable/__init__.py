"""What a packaged model runs. It needs only NumPy, and a package holds a copy of these files."""
