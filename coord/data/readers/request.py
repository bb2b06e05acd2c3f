"""What a reader is told about a table, and what it found out."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from coord.base import memory
from coord.data.cell_types import Cells
from coord.data.meanings import Meaning
from coord.schema import Note
from coord.schema.spec import Format

BATCH_CELLS = 1_000_000
MEMORY_PER_CELL = 32  # Bytes, for all the copies that loading makes.

_BARE = Meaning()


@dataclass
class Request:
    # What the reader is told.
    given: Format = field(default_factory=Format)  # The user's keys.
    learnt: Format = field(default_factory=Format)  # How train was written.
    # What each column held in train. Only these are then wanted. It is None for train itself.
    kinds: dict[str, Cells] | None = None
    label: str | None = None
    named: Collection[str] = ()  # Other columns that the study names.
    untouched: Collection[str] = ()  # Columns whose text must stay as it is.
    missing: list[str] = field(default_factory=list)  # data.missing, for all columns
    missing_in: dict[str, list[str]] = field(default_factory=dict)  # and for single ones.
    typed: bool = False  # Numbers and dates come typed, and not as text in one spelling.
    streams: bool = False  # The table is never in memory whole.
    is_strict: bool = False  # Train's `meanings` are found, and any other table is held to them.
    meanings: dict[str, Meaning] = field(default_factory=dict)
    coded: Collection[str] = ()  # Of `kinds`, those that hold categories.
    with_hours: Collection[str] = ()  # Of `kinds`, the dates whose time of day is a feature.
    numeric: Collection[str] = ()  # In train, the columns whose numbers are no dates.
    time: str | None = None  # The column of data.time.
    keeps_rows: bool = False  # A row of empty cells stays, unless only such rows follow it.

    # What the reader found out.
    notes: list[Note] = field(default_factory=list)
    found: dict[str, Any] = field(default_factory=dict)  # Keys of `Format`.
    digest: Any = field(default_factory=hashlib.sha256)  # Of the table as it was given.
    own_label: str | None = None  # The columns that the format itself names.
    own_group: str | None = None
    codes: set[str] = field(default_factory=set)  # Numbers whose type says they are categories.
    is_sparse: bool = False  # A feature that a row lacks is 0.

    def name_for(self, column: str) -> str | None:
        """Return what the study or the model calls a column of the table, if it names it."""
        alike = self._names_by_folded_case.get(column.casefold(), set())
        if column in alike:
            return column
        # In train, any other difference of case is more likely a slip in the study.
        may_differ_in_case = bool(self.kinds) or column.isupper()
        if may_differ_in_case and len(alike) == 1:
            return next(iter(alike))
        return None

    @cached_property
    def _names_by_folded_case(self) -> dict[str, set[str]]:
        names: dict[str, set[str]] = {}
        for name in (*(self.kinds or ()), *self.named, self.label):
            if name:
                names.setdefault(name.casefold(), set()).add(name)
        return names

    def wanted_columns(self, names: list[str]) -> list[str]:
        """Return which of a file's columns to read. pandas' unnamed index is never one.

        If the file has none that train had, all are read, so that an error can list them.
        """
        names = [name for name in names if not name.startswith("__index_level")]
        if self.kinds is None:
            return names
        return [name for name in names if self.name_for(name)] or names

    def meaning_of(self, name: str) -> Meaning | None:
        """Return what a column's cells must mean, or None if they are not held to anything."""
        if not self.is_strict or name in self.coded:
            return None
        return self.meanings.get(name, _BARE)

    def decimal_of(self, name: str) -> str | None:
        """Return the decimal mark that a column of numbers had in train, if that is known."""
        meaning = self.meaning_of(name)
        if meaning is None or self.kinds is None or self.kinds.get(name) != "number":
            return None
        return meaning.decimal or self.learnt.decimal

    def spelt(self, name: str, number: float) -> str:
        """Return a typed number as text that cannot be misread among its column's other cells."""
        text = str(number)
        trains_mark = self.decimal_of(name)
        if trains_mark is None or (self.given.decimal or trains_mark) != ",":
            return text
        whole, _, fraction = text.partition(".")
        if fraction.isdecimal():
            return f"{whole},{fraction:0<4}"  # With four digits, the comma parts no thousands.
        return text.replace(".", ",")

    def note(self, text: str, kind: Callable[[str], Note] = Note) -> None:
        """Add a note for the user, unless it is there already."""
        note = kind(text)
        if note not in self.notes:
            self.notes.append(note)

    def must_fit(self, size: float, table_name: str) -> None:
        """Refuse a table that is read whole, if `size` bytes do not fit in memory."""
        if not self.streams:
            fix = "Use a sample of its rows, fewer columns, or a larger machine."
            memory.require(size, f"reading {table_name}", fix)
