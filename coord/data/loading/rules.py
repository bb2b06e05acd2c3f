def key_of_valid(name: str) -> str:
    """Return the key of the study that names this validation set."""
    return "data.valid" if name == "valid" else f"data.valid.{name}"
