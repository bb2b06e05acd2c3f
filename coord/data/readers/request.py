"""What a reader is told about a table, and what it found out."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from coord.base import memory
from coord.data.columns import Cells
from coord.schema import Note
from coord.schema.spec import Format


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

    def note(self, text: str, kind: Callable[[str], Note] = Note) -> None:
        if (note := kind(text)) not in self.notes:
            self.notes.append(note)

    def must_fit(self, size: float, name: str) -> None:
        if not self.streams:
            fix = "Use a sample of its rows, fewer columns, or a larger machine."
            memory.require(size, f"reading {name}", fix)
