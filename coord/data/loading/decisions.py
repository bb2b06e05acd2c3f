"""What every way of loading decides, says and refuses alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from coord import boosters
from coord.data import columns, fills, labels, magnitudes, monotone, spellings, tables
from coord.data.columns import Cells, Column
from coord.data.encoding import Encoding
from coord.data.labels import Repeats
from coord.data.meanings import Meaning
from coord.data.readers import dates
from coord.data.readers.request import Request
from coord.data.roles import Roles
from coord.errors import InputError, listed, located, quoted
from coord.metrics.scoring import fold_slices
from coord.portable.instants import UTC
from coord.schema import Data, Note, StudyFile, warning
from coord.storage import Matrix

MOST_INPUT_CATEGORIES = 100


def has_32_bits(study: StudyFile) -> bool:
    return any(boosters.info(name).FEATURE_BITS == 32 for name in study.spec.model)


class Decisions:
    def __init__(self, study: StudyFile, data: Data, is_modern: bool = True) -> None:
        self.study, self.data, self.notes = study, data, list[Note]()
        self.is_modern = is_modern
        self.raw: list[tuple[str, str]] = []
        self.kept: list[str] = []  # Classes that are spelt like a missing cell.
        others = data.weight, data.group, data.fold, *data.times
        listed_columns = *data.drop, *data.keep, *data.categorical, *data.text, *data.margin
        time = data.times[0] if len(data.times) == 1 else None
        spanned = time if data.gap or data.window else None  # Those are in its own units.
        self.request = Request(
            given=data.format,
            label=data.label,
            named=[*listed_columns, *filter(None, others)],
            untouched={*data.drop, *data.categorical, *data.text, data.group or ""} - {*data.times},
            missing=data.missing if isinstance(data.missing, list) else [],
            missing_in=data.missing if isinstance(data.missing, dict) else {},
            typed=True,
            notes=self.notes,
            is_strict=is_modern,
            numeric={*data.keep, *data.margin, *filter(None, [data.weight, data.fold, spanned])},
            time=time,
        )

    def _take_roles(self, table: pa.Table) -> None:
        self.format = self.data.format.model_copy(update=self.request.found)
        self.roles = Roles.of(self.data, table, self.request)
        self.categorical = [*self.data.categorical, *self.request.codes]

    def _keep_classes(self, cells: pa.ChunkedArray, repeats: Repeats = None) -> None:
        self.kept = labels.spelt_as_missing(self.roles.label, cells, self.study.spec, repeats)
        if self.kept and self.roles.label not in self.data.categorical:
            said = f"The label {listed(self.kept)} is a class. data.missing overrules that."
            self.notes.append(Note(said))

    def _count_unlabelled(self, count: int, rows: int, source: str) -> None:
        if count == rows:
            raise InputError(
                f"no row has a value for {quoted(self.roles.label)}. Add labelled rows."
            )
        if count:
            have = "1 row has" if count == 1 else f"{count:,} rows have"
            self._warn(f"{tables.name_of(source)}: {have} no label: left out.")

    def _cells(
        self, table: Any, names: list[str], rows: dict[str, np.ndarray] | None = None
    ) -> dict[str, Cells]:
        cells = {name: columns.cells_of(name, table[name]) for name in names}
        for name in names:
            if cells[name] == "text" and name not in (*self.data.categorical, *self.data.text):
                note = columns.check_text(name, table[name], (rows or {}).get(name))
                self.notes += filter(None, [note])
        return cells

    def _fitted_columns(self, train: Any, cells: dict[str, Cells]) -> list[Column]:
        """The features of those columns. `train` has each one's cells, or its distinct ones.

        The parts of dates come last, so that the table's own columns keep their places.
        """
        own, parts = [], []
        ordered = monotone.columns(self.study.spec, list(cells)) if self.is_modern else set()
        for name, kind in cells.items():
            column = columns.fit(name, train[name], kind, name in self.categorical)
            own.append(self._with_one_spelling(column))
            if name in ordered:  # Its weekday and its month would fall as it rises.
                continue
            zone = self.request.meanings.get(name, Meaning()).zone
            parts += columns.parts(column, train[name], None if zone == UTC else zone)
        return own + parts

    def _fitted_inputs(self, train: pa.Table, cells: dict[str, Cells]) -> list[Column]:
        """Return a preprocessor's columns. Only a few repeated categories are stored with one."""
        inputs = []
        for name, kind in cells.items():
            column = Column(name=name, cells=kind)
            if self.is_modern and kind == "text":
                fitted = columns.fit(name, train[name], kind, as_category=True)
                if len(fitted.categories or ()) <= min(MOST_INPUT_CATEGORIES, len(train) / 10):
                    column = self._with_one_spelling(fitted)
            inputs.append(column)
        return inputs

    def _with_one_spelling(self, column: Column, counts: dict[str, float] | None = None) -> Column:
        """Merge the categories that differ only in case, unless data.keep names the column."""
        if not self.is_modern or column.cells != "text" or column.categories is None:
            return column
        if column.name in self.data.keep:
            return column.model_copy(update={"matching": "same case"})
        merged = spellings.merged(column.categories, counts)
        note = merged.note(column.name)
        if note and note not in self.notes:
            self.notes.append(note)
        return column.model_copy(update={"categories": merged.names, "matching": merged.matching})

    def _understand_label(self, cells: pa.ChunkedArray, repeats: Repeats = None) -> None:
        spec, data, request, name = self.study.spec, self.data, self.request, self.roles.label
        with self._about("data.label", data.train):
            task, wants_classes = labels.implied(spec)
            task = task or ("ranking" if request.own_group and wants_classes is None else None)
            wants_classes = (
                True if wants_classes is None and name in request.codes else wants_classes
            )
            label, self.task = labels.understand(
                name, cells, task, wants_classes, self.kept, repeats, self._with_one_spelling
            )
        with located("data.positive"):
            is_free = self.task == "binary" and labels.wants_the_rarer(spec)
            positive = labels.rarer(label, cells, repeats) if is_free else data.positive
            label = labels.with_positive(label, self.task, positive)
        self.roles.check(self.task, len(label.categories or ()))
        gaps: dict[str, Any] = {"missing": self._marks(request.missing)}
        gaps["missing_in"] = {name: self._marks(own) for name, own in request.missing_in.items()}
        self.encoding = Encoding(
            features=[], label=label, margin=data.margin, is_strict=True, **gaps
        )
        self._amend(is_strict=request.is_strict, meanings=dict(sorted(request.meanings.items())))

    def _marks(self, marks: list[str]) -> list[str]:
        """Return those of data.missing, with each date also spelt as a package reads it."""
        if not self.is_modern or not marks:
            return marks
        stamps = dates.stamps(pa.array(marks))["year-first"].drop_null()
        return list(dict.fromkeys([*marks, *map(str, stamps.to_pylist())]))

    def _classes(self, table: pa.Table) -> np.ndarray:
        """As the split takes them."""
        has_classes = self.encoding.label.categories is not None
        return self.encoding.labels(table) if has_classes else np.zeros(len(table))

    @property
    def _split_key(self) -> str:
        return "data.fold" if self.data.fold else "data.folds" if self.data.folds else "data.train"

    def _count_from_origins(self, x: np.ndarray) -> None:
        """It changes `x` too."""
        fitted = list(self.encoding.features)
        numbers = [i for i, one in enumerate(fitted) if one.categories is None and not one.aspect]
        for index, origin in magnitudes.origins(x, numbers).items():
            fitted[index] = fitted[index].model_copy(update={"origin": origin})
            x[:, index] -= origin
            self.notes.append(Note(f"{quoted(fitted[index].title)} counts from {origin!r}."))
        self._amend(features=fitted)

    def _fill_gaps(
        self,
        x: Any,
        gaps: np.ndarray | None = None,
        rows: int | None = None,
        y: np.ndarray | None = None,
    ) -> None:
        """Give a typical value to each feature that train has full. It changes `x` too.

        If `x` is a sample, `gaps` counts each feature's NaNs in all of train's `rows`.
        """
        if not self.is_modern:
            return
        if self.encoding.sparse:
            sparse = self.encoding.sparse.model_copy(update={"fills": fills.of_sparse(x)})
            self._amend(sparse=sparse)
            sparse.filled(x)
            return
        gaps = fills.count_gaps(x) if gaps is None else gaps
        self._amend(features=fills.of_dense(self.encoding, x, y, gaps, rows or len(x)))
        self.encoding.filled(x)

    def _given(self, valid: dict[str, Matrix]) -> Iterator[tuple[str, str, str]]:
        """The name, the key and the source of each set beside train."""
        for name, source in self.data.valid.items():
            if name in ("train", "test", *valid):
                raise InputError(f"data.valid: the name {quoted(name)} is taken. Use another.")
            yield name, "data.valid" if name == "valid" else f"data.valid.{name}", source
        if self.data.test:
            yield "test", "data.test", self.data.test

    def _other_request(self, train: pa.Table) -> Request:
        label, time = self.encoding.label, self.roles.time
        request = self.encoding.request(given=self.data.format, learnt=self.format)
        request.notes = self.notes
        kinds = self.roles.kinds(columns.cells_of(time, train[time]) if time else None)
        request.kinds = kinds | (request.kinds or {}) | {label.name: label.cells}
        return request

    def _require_label(self, names: list[str]) -> None:
        if self.roles.label not in names:
            raise InputError(f"it lacks the label {quoted(self.roles.label)}. Add that column.")

    def _check_classes(self, train: Matrix, valid: dict[str, Matrix]) -> None:
        if self.encoding.label.categories is not None:
            name, first = next(iter(valid.items()))
            given = tables.name_of(self.data.valid.get(name, "the split"))
            where = "data.folds: a fold" if train.fold is not None else f"data.valid: {given}"
            for part in fold_slices(first):
                labels.check_classes(self.encoding.label, train, first.labels().take(part), where)

    def _amend(self, **changes: Any) -> None:
        self.encoding = self.encoding.model_copy(update=changes)

    def _warn(self, text: str) -> None:
        self.notes.append(warning(text))

    @contextmanager
    def _about(self, key: str, source: str) -> Iterator[None]:
        with located(f"{key}: {tables.name_of(source)}"):
            yield
