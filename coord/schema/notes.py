"""What coord tells a user about a study, beside its results."""

import logging


class Note(str):
    """A message, with the level at which it is logged."""

    level = logging.INFO

    @property
    def is_warning(self) -> bool:
        return self.level == logging.WARNING


def warning(text: str) -> Note:
    note = Note(f"Warning: {text}")
    note.level = logging.WARNING
    return note
