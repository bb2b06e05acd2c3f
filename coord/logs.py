"""The services' log format, which never shows a secret."""

import logging

from coord.errors import redacted


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in "coord", "coordinator", "workers":
        logging.getLogger(package).setLevel(logging.INFO)
