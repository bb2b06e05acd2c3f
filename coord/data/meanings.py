"""What train's cells meant, beyond their digits. New rows are held to it."""

from typing import Literal

from coord.schema import Record
from coord.schema.record import if_set

Count = Literal["serial", "yyyymmdd", "seconds", "milliseconds", "microseconds", "nanoseconds"]


class Meaning(Record):
    """What a column of numbers or dates means. By default, a bare number or a naive time."""

    unit: str = if_set("")  # Such as "kg", "EUR" or "%". A percent's number is its fraction.
    needs_unit: bool = if_set(False)  # A bare number other than 0 could mean two things.
    decimal: Literal[".", ","] | None = if_set(None)  # None if its cells were plain numbers.
    zone: str | None = if_set(None)  # "UTC", an offset such as "+09:00", or an IANA name.
    count: Count | None = if_set(None)  # How its dates were written, if they were numbers.
