"""The commands that check and start studies."""
