"""The commands that run and list a fleet's processes."""
