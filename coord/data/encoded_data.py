"""A study's rows as the boosters get them, and their way to and from the store."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from coord.base import progress
from coord.data import magnitudes, preprocessing
from coord.data.encoding import Encoding
from coord.errors import InputError, quoted
from coord.portable.values import LARGEST
from coord.schema import Config, DataPlan, Note, Training
from coord.schema.plan import Parts
from coord.schema.spec import Format, Task
from coord.storage import Matrix, NotStored, Store, hashes, matrices

Apart = Literal["times", "groups"]


@dataclass(frozen=True)
class Dataset:
    """The encoded sets of any table: dense or sparse, in memory or large.

    A large table's matrices are samples of its `parts`. The methods allow for that, so that other
    code need not ask which kind it has.
    """

    encoding: Encoding
    task: Task
    train: Matrix
    valid: dict[str, Matrix]
    test: Matrix | None
    notes: list[Note]
    format: Format = field(default_factory=Format)  # How train was written.
    split: str = "given"
    ordered: bool = False  # Each fold trains only on the folds before it.
    preprocessor: bytes | None = None
    gaps: dict[str, int] = field(default_factory=dict)  # Missing cells in train's file, by column.
    raw: list[tuple[str, str]] = field(default_factory=list)  # Each table's key and hash, as given.
    spans: list[tuple[int, int]] = field(default_factory=list)  # As in `DataPlan`.
    periods: list[Config] = field(default_factory=list)  # Each fold's first and last times.
    parts: Parts | None = None
    class_counts: dict[str, list[int]] = field(default_factory=dict)  # Of sets that are sampled.
    apart: Apart | None = None  # What coord's own split keeps apart.
    chosen: Config = field(default_factory=dict)  # The keys under `data` that coord chose itself.

    @property
    def rows(self) -> int:
        """The rows of all of train."""
        return self.parts.sizes["train"] if self.parts else len(self.train.y)

    @property
    def validation(self) -> Matrix:
        """The set that the search goes by."""
        return next(iter(self.valid.values()))

    @property
    def sets(self) -> dict[str, Matrix]:
        """Train, each validation set and any test set, by name."""
        sets = {"train": self.train, **self.valid}
        if self.test:
            sets["test"] = self.test
        return sets

    @property
    def scored_sizes(self) -> dict[str, int]:
        """The rows that a model is scored on, in each set beside train."""
        sizes = {name: len(rows.y) for name, rows in self.valid.items()}
        if self.test:
            sizes["test"] = self.parts.sizes["test"] if self.parts else len(self.test.y)
        return sizes

    def describe_train(self) -> str:
        """Return words such as "900 rows, 12 features (3 categorical)"."""
        kind = "sparse" if self.train.is_sparse else f"{len(self.encoding.categorical)} categorical"
        return f"{self.rows:,} rows, {self.encoding.width} features ({kind})"

    def keys_to_pin(self, metric: str) -> Config:
        """Return the inferred task and metric as keys of a study file.

        A large table gets none: with other keys, it would be encoded again.
        """
        return {} if self.parts else {"task": self.task, "metric": metric}

    @property
    def _is_dense_in_memory(self) -> bool:
        return self.parts is None and not self.train.is_sparse

    def is_quick_to_refit(self, most_cells: int) -> bool:
        """Say whether all of train is so small that one more fit on it costs little."""
        return self._is_dense_in_memory and self.train.x.size <= most_cells

    def has_only_positive_labels(self) -> bool:
        """Say whether that is certain of train and the validation set. A sample cannot show it."""
        return not self.parts and bool(min(self.train.y.min(), self.validation.y.min()) > 0)

    def suits_linear_leaves(self) -> bool:
        return self._is_dense_in_memory and self.infinite() is None

    def check_linear_leaves(self, key: str) -> None:
        """Refuse the parameter `key`, which asks for linear leaves, if they do not suit."""
        if not self._is_dense_in_memory:
            raise InputError(f"{key}: it needs a dense table that fits in memory. Remove it.")
        name = self.infinite()
        if name is not None:
            raise InputError(
                f"{key}: column {quoted(name)} has infinite values, which ruin a linear leaf. "
                f'Remove {key}, or set data.missing to ["inf", "-inf"].'
            )

    def infinite(self) -> str | None:
        """Name a column that is infinite in some row that is trained on or validated with."""
        for rows in self.train, *self.valid.values():
            is_infinite = (np.abs(rows.with_dense_features().ends) >= LARGEST).any(axis=0)
            if is_infinite.any():
                return self.encoding.features[is_infinite.argmax()].name
        return None

    def missing(self) -> str | None:
        """Name a column whose feature has a gap in some set."""
        for rows in self.sets.values():
            has_gap = np.isnan(rows.with_dense_features().x).any(axis=0)
            if has_gap.any():
                return self.encoding.features[has_gap.argmax()].name
        return None

    def plan(self) -> DataPlan:
        return self._plan

    @cached_property
    def _plan(self) -> DataPlan:
        train = self.train.digest()
        preprocessor = None
        if self.preprocessor:
            preprocessor = preprocessing.digest(self.preprocessor, train)
        return DataPlan(
            encoding=hashes.whole(self.encoding.model_dump_json().encode()),
            train=train,
            valid=[(name, rows.digest()) for name, rows in self.valid.items()],
            test=self.test.digest() if self.test else None,
            rows=self.rows,
            features=self.encoding.width,
            parts=self.parts,
            stored_values=self.train.x.size if self.train.is_sparse else 0,
            categorical=self.encoding.categorical,
            classes=len(self.encoding.label.categories or []),
            folds=0 if self.train.fold is None else int(self.train.fold.max()) + 1,
            ordered=self.ordered,
            apart=self.apart,
            preprocessor=preprocessor,
            spans=self.spans,
            has_text=bool(self.encoding.texts),
            units=magnitudes.units(self.train, self.task, self.encoding.has_origins),
        )

    def upload(self, plan: DataPlan, store: Store) -> None:
        """Store what is not there whole, so that submitting a study again mends its data."""
        with progress.step("Storing the rows"):
            for digest, rows in zip(plan.digests.values(), self.sets.values(), strict=True):
                if not _is_stored(store, digest):
                    with store.writing(matrices.key(digest)) as file:
                        matrices.write(rows, file)
        try:
            store.read(plan.encoding_key)
        except NotStored:
            store.write(plan.encoding_key, self.encoding.model_dump_json().encode())
        if plan.preprocessor_key and self.preprocessor:
            store.write(plan.preprocessor_key, self.preprocessor)


def _is_stored(store: Store, digest: str) -> bool:
    try:
        matrices.load(store, digest)
    except NotStored:
        return False
    return True


def validation(training: Training, store: Store) -> Matrix:
    """Read the set that a submitted study's search goes by."""
    return matrices.load(store, training.data.valid[0][1])


def stored(training: Training, store: Store) -> Dataset:
    """Read the data of a study that was submitted, with no need of its files."""
    plan = training.data
    return Dataset(
        encoding=Encoding.model_validate_json(store.read(plan.encoding_key)),
        task=training.task,
        valid={name: matrices.load(store, digest) for name, digest in plan.valid},
        test=matrices.load(store, plan.test) if plan.test else None,
        train=matrices.load(store, plan.train),
        notes=[],
        ordered=plan.ordered,
        preprocessor=store.read(plan.preprocessor_key) if plan.preprocessor_key else None,
        spans=plan.spans,
        parts=plan.parts,
        apart=plan.apart,
    )
