"""What a reader is told about a table, and what it found out."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from coord.base import memory
from coord.data.columns import Cells
from coord.data.meanings import Meaning
from coord.schema import Note
from coord.schema.spec import Format

_BARE = Meaning()


@dataclass
class Request:
    given: Format = field(default_factory=Format)  # The user's keys.
    learnt: Format = field(default_factory=Format)  # How train was written.
    kinds: dict[str, Cells] | None = None  # If known, the only columns that are wanted.
    label: str | None = None
    named: Collection[str] = ()  # Other columns that the study names.
    untouched: Collection[str] = ()  # Columns whose text must stay as it is.
    missing: list[str] = field(default_factory=list)
    missing_in: dict[str, list[str]] = field(default_factory=dict)
    typed: bool = False  # Numbers and dates come typed, and not as text in one spelling.
    streams: bool = False  # It is never in memory whole.
    # Train's `meanings` are then found, and any other table is held to them.
    is_strict: bool = False
    meanings: dict[str, Meaning] = field(default_factory=dict)
    coded: Collection[str] = ()  # Of `kinds`, those that hold categories.
    with_hours: Collection[str] = ()  # Of `kinds`, the dates whose time of day is a feature.
    numeric: Collection[str] = ()  # In train, the columns whose numbers are no dates.
    time: str | None = None
    keeps_rows: bool = False  # A row of empty cells stays, unless only such rows follow it.

    notes: list[Note] = field(default_factory=list)
    found: dict[str, Any] = field(default_factory=dict)  # Keys of `Format`.
    digest: Any = field(default_factory=hashlib.sha256)  # Of the table as it was given.
    own_label: str | None = None  # The columns that the format itself names.
    own_group: str | None = None
    codes: set[str] = field(default_factory=set)  # Numbers whose type says they are categories.
    is_sparse: bool = False  # A feature that it lacks is 0.

    def name_for(self, column: str) -> str | None:
        """What the study or the model calls a column of the table, if it names it."""
        alike = self._by_folded_name.get(column.casefold(), set())
        if column in alike:
            return column
        # In train, any other difference of case is more likely a slip in the study.
        return min(alike) if len(alike) == 1 and (self.kinds or column.isupper()) else None

    @cached_property
    def _by_folded_name(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name in filter(None, (*(self.kinds or ()), *self.named, self.label)):
            found.setdefault(name.casefold(), set()).add(name)
        return found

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
        if not self.decimal_of(name) or (self.given.decimal or self.decimal_of(name)) != ",":
            return text
        whole, _, fraction = text.partition(".")
        return f"{whole},{fraction:0<4}" if fraction.isdecimal() else text.replace(".", ",")

    def note(self, text: str, kind: Callable[[str], Note] = Note) -> None:
        if (note := kind(text)) not in self.notes:
            self.notes.append(note)

    def must_fit(self, size: float, name: str) -> None:
        if not self.streams:
            fix = "Use a sample of its rows, fewer columns, or a larger machine."
            memory.require(size, f"reading {name}", fix)
