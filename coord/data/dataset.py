"""A study's `data` section, read, checked, split and encoded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord import boosters
from coord.base import memory, progress
from coord.data import (
    columns,
    free_text,
    hazards,
    labels,
    magnitudes,
    preprocessing,
    roles,
    tables,
    validation,
)
from coord.data.columns import Cells, Column
from coord.data.encoded_data import Dataset
from coord.data.encoding import Encoding, fit_features, unseen_warning
from coord.data.readers.request import Request
from coord.data.roles import Roles
from coord.errors import InputError, listed, located, quoted
from coord.metrics.scoring import fold_slices
from coord.schema import Data, Note, StudyFile, warning
from coord.storage import Matrix

MOST_CELLS_TO_BAG = 20_000_000  # Folds keep the table twice. A larger one gets a holdout.
PIECE_ROWS = 50_000


def identity(study: StudyFile) -> str:
    """Equal for two studies in one folder whose data would load the same."""
    spec = study.spec
    seed = None if spec.data and spec.data.valid and not spec.data.folds else spec.search.seed
    task = spec.task or labels.implied(spec), labels.wants_the_rarer(spec)
    return repr((spec.data, task, seed, _may_bag(study), _has_32_bits(study)))


def _may_bag(study: StudyFile) -> bool:
    """Whether coord chooses folds. A preprocessor is fitted once, so it would see all of them."""
    data = study.spec.data
    is_free = data and not (
        data.folds or data.fold or data.holdout or data.valid or data.time or data.preprocessor
    )
    return bool(is_free) and study.spec.is_blend


def _has_32_bits(study: StudyFile) -> bool:
    return any(boosters.info(name).FEATURE_BITS == 32 for name in study.spec.model)


def load(study: StudyFile, data: Data, is_modern: bool = True) -> Dataset:
    """Unless it `is_modern`, no feature gets an origin, and free text is a category."""
    with progress.step("Checking the columns"):
        loading = _Loading(study, data, is_modern)
    with progress.step("Encoding the rows"):
        return loading.dataset()


class _Loading:
    def __init__(self, study: StudyFile, data: Data, is_modern: bool) -> None:
        self.study, self.data, self.notes, self.is_modern = study, data, list[Note](), is_modern
        self.raw: list[tuple[str, str]] = []
        if data.preprocessor and data.folds:
            raise InputError(
                "data.preprocessor: it is fitted once, so it would see every fold's held-out rows. "
                "Remove it, or data.folds."
            )
        others = data.weight, data.group, data.time, data.fold
        request = Request(
            given=data.format,
            label=data.label,
            named=[*data.drop, *data.categorical, *data.text, *data.margin, *filter(None, others)],
            untouched={*data.drop, *data.categorical, *data.text, data.group or ""} - {data.time},
            missing=data.missing if isinstance(data.missing, list) else [],
            missing_in=data.missing if isinstance(data.missing, dict) else {},
            typed=True,
            notes=self.notes,
        )
        table = self._read("data.train", data.train, request)
        self.format = data.format.model_copy(update=request.found)
        self.roles = Roles.of(data, table, request)
        self.gaps = {name: columns.gaps(table[name]) for name in self.roles.features}
        self.categorical = [*data.categorical, *request.codes]
        with self._about("data.train", data.train):
            self.kept = labels.spelt_as_missing(
                self.roles.label, table[self.roles.label], study.spec
            )
            if self.kept and self.roles.label not in data.categorical:
                self._warn(
                    f"the label {listed(self.kept)} is taken as a class. If it means that there is "
                    "none, list it in data.missing."
                )
            self.table = self._labelled(table, data.train)
            self.cells = self._cells(self.table, self.roles.features)
            size = 8 * len(self.table) * (len(self.cells) + 5) * (4 if data.folds else 3)
            memory.require(size, "encoding it", "Use a sample of its rows, or a larger machine.")
        with self._about("data.label", data.train):
            task, wants_classes = labels.implied(study.spec)
            task = task or ("ranking" if request.own_group and wants_classes is None else None)
            name = self.roles.label
            wants_classes = (
                True if wants_classes is None and name in request.codes else wants_classes
            )
            label, self.task = labels.understand(
                name, self.table[name], task, wants_classes, self.kept
            )
        with located("data.positive"):
            is_free = self.task == "binary" and labels.wants_the_rarer(study.spec)
            positive = labels.rarer(label, self.table[name]) if is_free else data.positive
            label = labels.with_positive(label, self.task, positive)
        self.roles.check(self.task, len(label.categories or ()))
        gaps = {"missing": request.missing, "missing_in": request.missing_in}
        self.encoding = Encoding(features=[], label=label, margin=data.margin, **gaps)
        self.package: bytes | None = None
        self.preprocessor: preprocessing.Preprocessor | None = None

    def dataset(self) -> Dataset:
        data, has_classes = self.data, self.encoding.label.categories is not None
        key = "data.fold" if data.fold else "data.folds" if data.folds else "data.train"
        with self._about(key, data.train):
            self.table, split = validation.split(
                self.table, data, self.roles, self.encoding, self.study.spec.search.seed, self._bags
            )
        held_out, fold = None if split.is_valid is None else self._held(split.is_valid), split.fold
        self.notes += split.notes
        train, valid = self._fitted_train(fold), {}
        if train.fold is not None:
            order = np.argsort(train.fold, kind="stable")
            valid["folds" if data.valid else "valid"] = train.take(order[train.fold[order] >= 0])
            self.notes += [] if self.roles.group else hazards.about_repeats(self._unscored(train))
        elif held_out is not None:
            with self._about("data.train", data.train):
                valid["valid"] = self._encoded(held_out, self._prepared(held_out))
            self.notes += hazards.about_overlap(
                self._unscored(train), {"the split": self._unscored(valid["valid"])}, True
            )
        others = {}
        for name, source in data.valid.items():
            key = "data.valid" if name == "valid" else f"data.valid.{name}"
            if name in ("train", "test", *valid):
                raise InputError(f"data.valid: the name {quoted(name)} is taken. Use another.")
            others[key] = valid[name] = self._other(key, source)
        test = others["data.test"] = self._other("data.test", data.test) if data.test else None  # type: ignore[assignment]
        if has_classes:
            name, first = next(iter(valid.items()))
            given = tables.name_of(data.valid.get(name, "the split"))
            where = "data.folds: a fold" if fold is not None else f"data.valid: {given}"
            for part in fold_slices(first):
                labels.check_classes(self.encoding.label, train, first.take(part), where)
        with progress.step("Checking for leaks"):
            given_sets = {key: self._unscored(rows) for key, rows in others.items() if rows}
            self.notes += hazards.about_overlap(self._unscored(train), given_sets, False)
            self.notes += hazards.about_columns(self.encoding.features, train, has_classes)
        self.notes += hazards.about_spellings([self.encoding.label, *self.encoding.features])
        ordered = bool(split.periods) and fold is not None
        how = self.format, split.way, ordered, self.package, self.gaps, self.raw, split.spans
        return Dataset(
            self.encoding, self.task, train, valid, test, self.notes, *how, split.periods
        )

    def _held(self, is_valid: np.ndarray) -> pa.Table:
        """Take those rows out of the table, a piece at a time so that it is never there twice."""
        starts = range(0, len(is_valid), PIECE_ROWS)
        pieces = [self.table.slice(start, PIECE_ROWS) for start in reversed(starts)]
        del self.table
        kept, held = [], []
        for mask in (is_valid[start : start + PIECE_ROWS] for start in starts):
            kept.append(pieces[-1].filter(~mask))
            held.append(pieces.pop().filter(mask))
        self.table = pa.concat_tables(kept)
        pa.default_memory_pool().release_unused()
        return pa.concat_tables(held)

    @property
    def _bags(self) -> bool:
        return _may_bag(self.study) and len(self.table) * len(self.cells) <= MOST_CELLS_TO_BAG

    def _fitted_train(self, fold: np.ndarray | None) -> Matrix:
        data, features, cells = self.data, self.table, self.cells
        if reference := data.preprocessor:
            inputs = [Column(name=name, cells=kind) for name, kind in cells.items()]
            self._amend(preprocessor=reference, inputs=inputs)
            with located(f"data.preprocessor: {reference}"):
                y, folder = self.encoding.labels(self.table), self.study.folder
                self.package, features = preprocessing.fit(reference, folder, inputs, self.table, y)
                # The other sets get the packed one, so that they are scored as `predict` will.
                self.preprocessor = preprocessing.load(self.package, True, folder)
                cells = self._cells(features, features.column_names)
        with self._about("data.train", data.train):
            texts = self._texts(features, cells, fold)
            cells = {name: kind for name, kind in cells.items() if name not in texts}
            fitted = fit_features(features, cells, self.categorical)
            for name, (text, _) in texts.items():
                fitted += [Column(name=name, cells="text", aspect=title) for title in text.titles]
            self._amend(features=fitted, texts={name: text for name, (text, _) in texts.items()})
            train = self._encoded(self.table, features, fold, {n: x for n, (_, x) in texts.items()})
        if self.is_modern and _has_32_bits(self.study):
            numbers = [
                i
                for i, column in enumerate(fitted)
                if column.categories is None and not column.aspect
            ]
            for index, origin in magnitudes.origins(train.x, numbers).items():
                fitted[index] = fitted[index].model_copy(update={"origin": origin})
                train.x[:, index] -= origin
                self.notes.append(Note(f"{quoted(fitted[index].title)} counts from {origin!r}."))
            self._amend(features=fitted)
        return train

    def _texts(
        self, table: pa.Table, cells: dict[str, Cells], fold: np.ndarray | None
    ) -> dict[str, tuple[free_text.Text, np.ndarray]]:
        found = {}
        for name, kind in cells.items() if self.is_modern else ():
            is_text = kind == "text" and name not in self.categorical
            if name in self.data.text or (is_text and free_text.is_free(table[name])):
                groups, classes = self.roles.groups(self.table), self.encoding.label.categories
                units = np.arange(len(table)) if groups is None else groups
                apart = list(free_text.parts(fold, bool(self.data.time), units))
                y = self.encoding.labels(self.table)
                if fitted := free_text.fit(table[name], y, len(classes or ()), apart):
                    found[name] = fitted
                    self.notes.append(Note(f"{quoted(name)} is read as free text."))
                elif name in self.data.text:
                    raise InputError(
                        f"no word repeats in {quoted(name)}. Take it out of data.text."
                    )
        return found

    def _unscored(self, rows: Matrix) -> Matrix:
        """Two copies of a row differ in their texts' scores."""
        kept = [not (one.aspect or "").startswith("score") for one in self.encoding.features]
        return rows if all(kept) else replace(rows, x=rows.x[:, kept].round(9))

    def _amend(self, **changes: Any) -> None:
        self.encoding = self.encoding.model_copy(update=changes)

    def _warn(self, text: str) -> None:
        self.notes.append(warning(text))

    def _prepared(self, table: pa.Table) -> pa.Table:
        if not self.preprocessor:
            return table
        self.encoding.require(table, [column.name for column in self.encoding.inputs])
        with located(f"data.preprocessor: {self.data.preprocessor}"):
            return self.preprocessor.apply(self.encoding.inputs, table)

    def _encoded(
        self,
        table: pa.Table,
        x: pa.Table,
        fold: np.ndarray | None = None,
        known: dict[str, np.ndarray] | None = None,
    ) -> Matrix:
        encoding = self.encoding
        groups = self.roles.groups(table) if self.task == "ranking" else None
        parts = encoding.matrix(x, 0, known), encoding.labels(table), self.roles.weights(table)
        queries = None if groups is None else groups.astype(np.float64)
        rows = Matrix(*parts, encoding.margins(table), queries, fold)
        return rows if groups is None else roles.by_query(rows)

    def _other(self, key: str, source: str) -> Matrix:
        label, time, given = self.encoding.label, self.roles.time, self.data.format
        request = self.encoding.request(given=given, learnt=self.format, notes=self.notes)
        kinds = self.roles.kinds(columns.cells_of(time, self.table[time]) if time else None)
        request.kinds = kinds | (request.kinds or {}) | {label.name: label.cells}
        table = self._read(key, source, request)
        with self._about(key, source):
            if label.name not in table.column_names:
                raise InputError(f"it lacks the label {quoted(label.name)}. Add that column.")
            table = self._labelled(table, source)
            rows = self._encoded(table, features := self._prepared(table))
            self._compare(key, table, bool(request.own_group))
        if mostly_unseen := self.encoding.mostly_unseen(features, rows.x):
            self.notes.append(unseen_warning(key, mostly_unseen))
        return rows

    def _compare(self, key: str, table: pa.Table, has_own_groups: bool) -> None:
        """A set that is given should keep apart what a split would."""
        present = table.column_names
        if self.roles.group in present and not has_own_groups:
            theirs, ours = (pc.unique(self.roles.keys(one)) for one in (table, self.table))
            if shared := pc.sum(pc.is_in(theirs, ours)).as_py():
                self._warn(f"{shared:,} group(s) of {key} are also in train.")
        if self.roles.time in present:
            theirs, ours = self.roles.times(table), self.roles.times(self.table)
            if theirs is not None and ours is not None and (early := (theirs < ours.max()).sum()):
                self._warn(f"{early:,} rows of {key} are earlier than train's last.")

    def _read(self, key: str, source: str, request: Request) -> pa.Table:
        with located(key):
            table = tables.read(self.study.frames.get(source, source), self.study.folder, request)
        self.raw.append((key, request.digest.hexdigest()))
        return table

    @contextmanager
    def _about(self, key: str, source: str) -> Iterator[None]:
        with located(f"{key}: {tables.name_of(source)}"):
            yield

    def _labelled(self, table: pa.Table, source: str) -> pa.Table:
        cells = columns.cleaned(table[label := self.roles.label], keep=self.kept)
        if (count := cells.null_count) == len(table):
            raise InputError(f"no row has a value for {quoted(label)}. Add labelled rows.")
        if count:
            rows = "1 row has" if count == 1 else f"{count:,} rows have"
            self._warn(f"{tables.name_of(source)}: {rows} no label: left out.")
            table = table.filter(cells.is_valid())
        hazards.refuse_totals(table, label)
        return table

    def _cells(self, table: pa.Table, names: list[str]) -> dict[str, Cells]:
        cells = {name: columns.cells_of(name, table[name]) for name in names}
        for name in names:
            if cells[name] == "text" and name not in (*self.data.categorical, *self.data.text):
                self.notes += filter(None, [columns.check_text(name, table[name])])
        return cells
