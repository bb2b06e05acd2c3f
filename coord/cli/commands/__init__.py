"""The commands. Each module has a `command`, and imports what is heavy only when it runs."""
