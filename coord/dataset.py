"""A study's `data` section, read, checked, split and encoded."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from coord import columns, labels, matrices, metrics, tables
from coord.columns import Cells
from coord.encoding import Encoding, fit_features
from coord.errors import InputError, listed, located, quoted, redacted, suggest
from coord.matrices import Matrix
from coord.plan import DataPlan
from coord.spec import Data, Task
from coord.specfile import StudyFile
from coord.store import Store


@dataclass(frozen=True)
class Dataset:
    encoding: Encoding
    task: Task
    train: Matrix
    valid: dict[str, Matrix]
    test: Matrix | None
    notes: list[str]

    def plan(self) -> DataPlan:
        features = self.encoding.features
        return DataPlan(
            encoding=hashlib.sha256(self.encoding.model_dump_json().encode()).hexdigest(),
            train=self.train.digest(),
            valid=[(name, matrix.digest()) for name, matrix in self.valid.items()],
            test=self.test.digest() if self.test else None,
            rows=len(self.train.y),
            features=len(features),
            categorical=[i for i, column in enumerate(features) if column.categories is not None],
            classes=len(self.encoding.label.categories or []),
        )

    def upload(self, plan: DataPlan, store: Store) -> None:
        digests = [plan.train, *(digest for _, digest in plan.valid), plan.test]
        parts = [self.train, *self.valid.values(), self.test]
        for digest, matrix in zip(digests, parts, strict=True):
            if digest and matrix and not store.exists(matrices.key(digest)):
                store.write(matrices.key(digest), matrix.to_parquet())
        if not store.exists(plan.encoding_key):
            store.write(plan.encoding_key, self.encoding.model_dump_json().encode())


def load(study: StudyFile, data: Data) -> Dataset:
    spec, notes = study.spec, list[str]()
    with located("data.train"):
        table = _read(study, data.train)
    notes += _header_warning(table, data.train)
    label = _label(data, table)
    with _about("data.train", data.train):
        table = _labelled(table, label, data.train, notes)
        cells = _feature_cells(table, label, data, notes)
    with _about("data.label", data.train):
        wants_classes = metrics.wants_classes(spec.metric)
        label_column, task = labels.understand(label, table[label], spec.task, wants_classes)

    held_out = None
    if not data.valid:
        is_regression = task == "regression"
        strata = np.zeros(len(table)) if is_regression else label_column.encode(table[label])
        is_valid = labels.split(strata, spec.search.seed)
        if not is_valid.any():
            raise InputError("data.train: too few rows to split. Add rows, or set data.valid.")
        table, held_out = table.filter(~is_valid), table.filter(is_valid)
        notes.append(f"No data.valid: {len(held_out):,} rows of train are held out to validate.")
    encoding = Encoding(features=fit_features(table, cells, data.categorical), label=label_column)

    def encode(part: pa.Table) -> Matrix:
        return Matrix(encoding.matrix(part), encoding.labels(part))

    def other(field: str, source: str) -> Matrix:
        with located(field):
            part = _read(study, source)
        with _about(field, source):
            if label not in part.column_names:
                raise InputError(f"it lacks the label {quoted(label)}. Add that column.")
            return encode(_labelled(part, label, source, notes))

    with _about("data.train", data.train):
        train = encode(table)
        valid = {} if held_out is None else {"valid": encode(held_out)}
    for name, source in data.valid.items():
        if name == "test":
            raise InputError('data.valid: the name "test" is kept for data.test. Use another.')
        valid[name] = other("data.valid" if name == "valid" else f"data.valid.{name}", source)
    steering = next(iter(valid))
    if task != "regression" and len(np.unique(valid[steering].y)) < 2:
        raise InputError(
            f"data.valid: {redacted(data.valid.get(steering, 'the split'))} has only one class, "
            "so it cannot rank models. Give it rows of at least two."
        )
    test = other("data.test", data.test) if data.test else None
    return Dataset(encoding, task, train, valid, test, notes)


def _read(study: StudyFile, source: str) -> pa.Table:
    return tables.read(study.frames.get(source, source), study.folder)


@contextmanager
def _about(field: str, source: str) -> Iterator[None]:
    with located(f"{field}: {redacted(source)}"):
        yield


def _header_warning(table: pa.Table, source: str) -> list[str]:
    """Columns may be named by numbers, but those rise, as years and positions do."""
    numbers = [float(name) for name in table.column_names if columns.is_number(name)]
    if numbers == sorted(numbers):
        return []
    return [
        f"{redacted(source)} seems to have no header: its columns are named "
        f"{listed(table.column_names, 4)}. If that is a row of data, add a header above it."
    ]


def _label(data: Data, table: pa.Table) -> str:
    names = table.column_names
    label = data.label or (tables.NAMED_LABEL if data.train.startswith("sklearn:") else None)
    if label is None:
        raise InputError(f"data.label: name the column to predict: one of {listed(names, 30)}.")
    for field, wanted in ("label", [label]), ("drop", data.drop), ("categorical", data.categorical):
        for name in wanted:
            if name not in names:
                raise InputError(
                    f"data.{field}: {redacted(data.train)} has no column {quoted(name)}. "
                    + suggest(name, names)
                )
    if label in data.drop:
        raise InputError(f"data.drop: {quoted(label)} is the label. Take it out of the list.")
    return label


def _labelled(table: pa.Table, label: str, source: str, notes: list[str]) -> pa.Table:
    cells = columns.cleaned(table[label])
    if cells.null_count == len(table):
        raise InputError(f"no row has a value for {quoted(label)}. Add labelled rows.")
    if cells.null_count:
        notes.append(f"{redacted(source)}: {cells.null_count:,} rows have no label: left out.")
        return table.filter(cells.is_valid())
    return table


def _feature_cells(table: pa.Table, label: str, data: Data, notes: list[str]) -> dict[str, Cells]:
    names = [name for name in table.column_names if name != label and name not in data.drop]
    if not names:
        raise InputError("it has no column to learn from. Add one, or shorten data.drop.")
    cells = {name: columns.cells_of(name, table[name]) for name in names}
    for name in names:
        if cells[name] == "text" and name not in data.categorical:
            notes += filter(None, [columns.check_text(name, table[name])])
    return cells
