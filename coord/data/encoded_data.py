"""A study's rows as the boosters get them, and their way to and from the store."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pyarrow as pa

from coord.base import progress
from coord.data import magnitudes, preprocessing
from coord.data.encoding import Encoding
from coord.schema import Config, DataPlan, Note, Training
from coord.schema.plan import Parts
from coord.schema.spec import Format, Task
from coord.storage import Matrix, NotStored, Store, hashes, matrices


@dataclass(frozen=True)
class Dataset:
    encoding: Encoding
    task: Task
    train: Matrix
    valid: dict[str, Matrix]
    test: Matrix | None
    notes: list[Note]
    format: Format = field(default_factory=Format)  # How train was written.
    split: str = "given"
    ordered: bool = False
    preprocessor: bytes | None = None
    gaps: dict[str, int] = field(default_factory=dict)  # Missing cells in train's file, by column.
    raw: list[tuple[str, str]] = field(default_factory=list)  # Each table's key and hash, as given.
    spans: list[tuple[int, int]] = field(default_factory=list)
    periods: list[Config] = field(default_factory=list)  # Each fold's first and last times.
    parts: Parts | None = None  # If set, the matrices are samples of those.
    class_counts: dict[str, list[int]] = field(default_factory=dict)  # Of the whole sets, then.
    apart: Literal["times", "groups"] | None = None  # What coord's own split keeps apart.
    chosen: Config = field(default_factory=dict)  # The keys under `data` that coord chose itself.

    @property
    def rows(self) -> int:
        return self.parts.sizes["train"] if self.parts else len(self.train.y)

    @property
    def is_for_one_model(self) -> bool:
        """A blend's folds and generated features need a dense table in memory."""
        return self.parts is not None or self.train.is_sparse

    @property
    def validation(self) -> Matrix:
        """The set that the search goes by."""
        return next(iter(self.valid.values()))

    def plan(self) -> DataPlan:
        return self._plan

    @cached_property
    def _plan(self) -> DataPlan:
        features, train, fitted = self.encoding.features, self.train.digest(), None
        if self.preprocessor:
            source = preprocessing.source_of(self.preprocessor)
            fitted = hashes.whole(train.encode() + source)
        return DataPlan(
            encoding=hashes.whole(self.encoding.model_dump_json().encode()),
            train=train,
            valid=[(name, matrix.digest()) for name, matrix in self.valid.items()],
            test=self.test.digest() if self.test else None,
            rows=self.rows,
            features=self.encoding.width,
            parts=self.parts,
            stored_values=self.train.x.size if self.train.is_sparse else 0,
            categorical=[i for i, column in enumerate(features) if column.categories is not None],
            classes=len(self.encoding.label.categories or []),
            folds=0 if self.train.fold is None else int(self.train.fold.max()) + 1,
            ordered=self.ordered,
            apart=self.apart,
            preprocessor=fitted,
            spans=self.spans,
            has_text=bool(self.encoding.texts),
            units=magnitudes.units(self.train, self.task, self.encoding.has_origins),
        )

    def upload(self, plan: DataPlan, store: Store) -> None:
        digests = [plan.train, *(digest for _, digest in plan.valid), plan.test]
        parts = [self.train, *self.valid.values(), self.test]
        with progress.step("Storing the rows"):
            for digest, matrix in zip(digests, parts, strict=True):
                if digest and matrix and not _has(store, digest):
                    with store.writing(matrices.key(digest)) as file:
                        matrix.write(file)
        try:
            store.read(plan.encoding_key)
        except NotStored:
            store.write(plan.encoding_key, self.encoding.model_dump_json().encode())
        if plan.preprocessor_key and self.preprocessor:
            store.write(plan.preprocessor_key, self.preprocessor)

    def infinite(self) -> str | None:
        """A feature that is infinite in some row that is trained on or validated with."""
        for rows in () if self.train.is_sparse else (self.train, *self.valid.values()):
            for index in np.flatnonzero((np.abs(rows.ends) >= matrices.LARGEST).any(axis=0)):
                return self.encoding.features[index].name
        return None


def _read(store: Store, digest: str) -> Matrix:
    return matrices.checked(pa.BufferReader(store.read(matrices.key(digest))), digest)


def _has(store: Store, digest: str) -> bool:
    """Whole, so that submitting a study again mends its data."""
    try:
        _read(store, digest)
    except NotStored:
        return False
    return True


def validation(training: Training, store: Store) -> Matrix:
    return _read(store, training.data.valid[0][1])


def stored(training: Training, store: Store) -> Dataset:
    """The data of a study that was submitted, with no need of its files."""
    plan = training.data
    encoding = Encoding.model_validate_json(store.read(plan.encoding_key))

    read = partial(_read, store)
    valid = {name: read(digest) for name, digest in plan.valid}
    test = read(plan.test) if plan.test else None
    found = Dataset(encoding, training.task, read(plan.train), valid, test, [], parts=plan.parts)
    package = store.read(plan.preprocessor_key) if plan.preprocessor_key else None
    return replace(
        found, ordered=plan.ordered, spans=plan.spans, preprocessor=package, apart=plan.apart
    )
