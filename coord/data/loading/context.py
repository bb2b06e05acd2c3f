"""What all steps of loading share: the study, how its tables are read, and the notes so far."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from coord.data import cell_types, tables
from coord.data.encoding import Encoding
from coord.data.readers.request import Request
from coord.data.roles import Roles
from coord.errors import InputError, located, quoted
from coord.schema import Data, Note, StudyFile, warning
from coord.schema.spec import Format


@dataclass(frozen=True)
class GivenTable:
    """One of the tables that a study names."""

    set_name: str  # "train", "test" or that of a validation set.
    source: str  # Its path or URL, or the name of a DataFrame.

    @property
    def key(self) -> str:
        """The key of the study that names it."""
        if self.set_name in ("train", "valid", "test"):
            return f"data.{self.set_name}"
        return f"data.valid.{self.set_name}"

    @property
    def name(self) -> str:
        return tables.name_of(self.source)

    def blamed(self, key: str | None = None) -> AbstractContextManager[None]:
        """Have an InputError name this table, after its own key or that one."""
        return located(f"{key or self.key}: {self.name}")


@dataclass(frozen=True)
class Context:
    study: StudyFile
    data: Data
    notes: list[Note] = field(default_factory=list)
    raw: list[tuple[str, str]] = field(default_factory=list)  # Each read table's key and hash.

    @property
    def train(self) -> GivenTable:
        return GivenTable("train", self.data.train)

    @property
    def seed(self) -> int:
        return self.study.spec.search.seed

    @cached_property
    def request(self) -> Request:
        """How train is to be read. Once it is, this also has what the reader found."""
        data = self.data
        time = data.times[0] if len(data.times) == 1 else None
        spanned = time if data.gap or data.window else None  # Those keys are in its own units.
        listed = *data.drop, *data.keep, *data.categorical, *data.text, *data.margin
        with_roles = data.weight, data.group, data.fold, *data.times
        untouched = {*data.drop, *data.categorical, *data.text, data.group or ""} - {*data.times}
        return Request(
            given=data.format,
            label=data.label,
            named=[*listed, *filter(None, with_roles)],
            untouched=untouched,
            missing=data.missing if isinstance(data.missing, list) else [],
            missing_in=data.missing if isinstance(data.missing, dict) else {},
            typed=True,
            notes=self.notes,
            is_strict=True,
            numeric={*data.keep, *data.margin, *filter(None, [data.weight, data.fold, spanned])},
            time=time,
        )

    @property
    def format(self) -> Format:
        """How train was written."""
        return self.data.format.model_copy(update=self.request.found)

    @property
    def categorical(self) -> list[str]:
        """The columns that the study, or the type of their cells, declares to be categories."""
        return [*self.data.categorical, *self.request.codes]

    @property
    def split_key(self) -> str:
        """The key of the study to blame if train cannot be split."""
        if self.data.fold:
            return "data.fold"
        return "data.folds" if self.data.folds else "data.train"

    @property
    def checks_overlap(self) -> bool:
        """Whether other sets are searched for rows that would flatter a score."""
        return self.data.split == "auto" and bool(self.data.valid or self.data.test)

    def readable(self, table: GivenTable) -> Any:
        """Return the table as a reader takes it: its DataFrame, or else its path."""
        return self.study.frames.get(table.source, table.source)

    def record_hash(self, table: GivenTable, request: Request) -> None:
        self.raw.append((table.key, request.digest.hexdigest()))

    def request_like_train(self, encoding: Encoding, roles: Roles, train: pa.Table) -> Request:
        """Return how to read another set. `train` needs only its column of times."""
        request = encoding.request(given=self.data.format, learnt=self.format)
        request.notes = self.notes
        time_cells = cell_types.cells_of(roles.time, train[roles.time]) if roles.time else None
        label = {encoding.label.name: encoding.label.cells}
        request.kinds = roles.kinds(time_cells) | (request.kinds or {}) | label
        return request

    def report_unlabelled(self, table: GivenTable, label: str, unlabelled: int, rows: int) -> None:
        """Warn of the rows that have no label, or refuse the table if none has one."""
        if unlabelled == rows:
            raise InputError(f"no row has a value for {quoted(label)}. Add labelled rows.")
        if unlabelled:
            have = "1 row has" if unlabelled == 1 else f"{unlabelled:,} rows have"
            self.notes.append(warning(f"{table.name}: {have} no label: left out."))
