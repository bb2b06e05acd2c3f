"""The commands for studies that exist."""
