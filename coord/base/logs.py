"""The services' log format, which never shows a secret."""

import logging
import os

from coord.errors import redacted


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


VERBOSE = "COORD_VERBOSE"  # Set by --verbose, so that the processes that it starts inherit it.


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in "coord", "coordinator", "workers":
        level = logging.DEBUG if os.environ.get(VERBOSE) == "1" else logging.INFO
        logging.getLogger(package).setLevel(level)
