"""Bad input, as scikit-learn and its users expect it: a ValueError."""

from collections.abc import Iterator
from contextlib import contextmanager

from coord.errors import InputError


class BadInput(InputError, ValueError):
    pass


@contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise BadInput(str(error)) from None
