"""The services' log format, which never shows a secret."""

import logging
import os

from coord.errors import redacted

VERBOSE = "COORD_VERBOSE"  # Set by --verbose, so that the processes that it starts inherit it.


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


def configure() -> None:
    """Log coord's own messages to stderr, and only the warnings of other libraries."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    level = logging.DEBUG if os.environ.get(VERBOSE) == "1" else logging.INFO
    for package in "coord", "coordinator", "workers":
        logging.getLogger(package).setLevel(level)
