"""The last pass: encode a piece into parts, and answer with a sample and a summary of its rows.

The answer's keys are "about", for a `Summary`; "prints"; "column NAME", for groups and times; and
"FATE KEY", for each array that `_describe` gives of a set.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types, fills
from coord.data.encoding import Encoding
from coord.data.large import fates, texts
from coord.data.large.passes import Answer, whole
from coord.data.large.pieces import Pieces
from coord.data.loading import fitting
from coord.data.roles import Roles
from coord.storage import Matrix, parts


@dataclass
class Summary:
    """What a piece's rows add to the checks of the whole table."""

    gaps: Counter[str] = field(default_factory=Counter)  # By column. Only train's are counted.
    sums: Counter[str] = field(default_factory=Counter)  # Of each column of numbers.
    last: dict[str, float | None] | None = None  # Their cells in the last row.
    unlabelled: int = 0
    parts: list[tuple[int, dict[str, Any]]] = field(default_factory=list)  # Each with its fate.
    unseen: list[str] | None = None  # As `Encoding.mostly_unseen` finds, in a table's first rows.

    @classmethod
    def read(cls, array: pa.Array) -> Self:
        return cls(**json.loads(array[0].as_py()))

    def array(self) -> pa.Array:
        return pa.array([json.dumps(vars(self))], pa.large_string())


@dataclass(frozen=True)
class _Batch:
    """The rows of one batch that are to be encoded."""

    number: int  # In its piece.
    first_row: int  # In its table.
    places: np.ndarray  # Of its rows, likewise.
    table: pa.Table
    fates: np.ndarray
    clusters: np.ndarray | None

    def filter(self, mask: np.ndarray) -> "_Batch":
        if mask.all():
            return self
        clusters = None if self.clusters is None else self.clusters[mask]
        table = self.table.filter(mask)
        places, fates = self.places[mask], self.fates[mask]
        return replace(self, places=places, table=table, fates=fates, clusters=clusters)


@dataclass(frozen=True)
class Writer:
    pieces: Pieces
    encoding: Encoding
    roles: Roles
    kept_marks: list[str]
    sample_shares: list[float]  # Of each set: train and any rows held out, or one other set.
    seed: int
    is_train: bool  # Then the desk has each row's fate.
    is_stored: bool  # As parts. If not, only its sample is.
    is_masked: bool  # Only some of its labelled rows count, and the desk says which.
    has_prints: bool

    def write(self, piece: int) -> Answer:
        summary = Summary()
        arrays = defaultdict(list)
        for batch in self._batches(piece, summary):
            for key, array in self._write_batch(piece, batch, summary).items():
                arrays[key].append(array)
        answer = {key: pa.concat_arrays(of_key) for key, of_key in arrays.items()}
        return answer | {"about": summary.array()}

    def _batches(self, piece: int, summary: Summary) -> Iterator[_Batch]:
        """Yield the rows that have a label and count. The summary gets the gaps of all rows."""
        pieces = self.pieces
        known = fates.read(pieces, piece) if self.is_train else None
        is_counted = fates.read_counted(pieces, piece) if self.is_masked else None
        end = 0
        for number, table in enumerate(pieces.batches(piece)):
            rows = slice(end, end + len(table))
            end = rows.stop
            first_row = int(pieces.starts[piece]) + rows.start
            places = first_row + np.arange(len(table))
            batch = _Batch(number, first_row, places, table, np.zeros(len(table), dtype=int), None)
            if known:
                clusters = None if known.clusters is None else known.clusters[rows]
                batch = replace(batch, fates=known.by_row[rows], clusters=clusters)
                features = self.roles.features
                summary.gaps.update({name: cell_types.gaps(table[name]) for name in features})
            labels = cell_types.cleaned(table[self.roles.label], keep=self.kept_marks)
            summary.unlabelled += labels.null_count
            batch = batch.filter(np.asarray(labels.is_valid()))
            if is_counted is not None:
                mask, is_counted = np.split(is_counted, [len(batch.table)])
                batch = batch.filter(mask)
            if len(batch.table):
                yield batch

    def _write_batch(self, piece: int, batch: _Batch, summary: Summary) -> Answer:
        table = batch.table
        rows = self._encode(piece, batch)
        self._add_sums(summary, table, rows.y)
        answer = {}
        if not self.is_train:
            if piece == 0 and summary.unseen is None:
                summary.unseen = self.encoding.mostly_unseen(table)
            for name in self.roles.splitting_columns:
                if name in table.column_names:
                    answer[f"column {name}"] = whole(table[name])
        clustered = rows
        if batch.clusters is not None:  # Only the samples need them, since only those are scored.
            clustered = replace(rows, cluster=batch.clusters.astype(np.float64))
        desk = self.pieces.desk
        for fate in np.unique(batch.fates).tolist():
            rng = np.random.default_rng([self.seed, fate, piece, batch.number])
            order = rng.permutation(np.flatnonzero(batch.fates == fate))
            if self.is_stored:
                name = f"{self.pieces.tag}-{fate}-{piece}-{batch.number}.npy"
                part = parts.write(desk.store, desk.folder, name, rows, order)
                summary.parts.append((fate, part.model_dump()))
            for key, array in self._describe(clustered, order, self.sample_shares[fate]).items():
                answer[f"{fate} {key}"] = pa.array(array)
        if self.has_prints:
            answer["prints"] = pa.array(fitting.fingerprints(self.encoding, rows))
        return answer

    def _encode(self, piece: int, batch: _Batch) -> Matrix:
        encoding, table, first_row = self.encoding, batch.table, batch.first_row
        encoding.require(table, encoding.sources)
        known = None
        if self.is_train:
            known = texts.known_features(self.pieces, piece, encoding.texts, table, batch.places)
        return Matrix(
            weight=self.roles.unchecked_weights(table),
            x=encoding.matrix(table, first_row, known),
            margin=encoding.margins(table, first_row),
            y=encoding.labels(table),
        )

    def _add_sums(self, summary: Summary, table: pa.Table, y: np.ndarray) -> None:
        """Note what it takes to tell whether the table's last row holds its totals."""
        label = self.encoding.label
        numeric = {}
        for name, cells in zip(table.column_names, table.columns, strict=True):
            if cell_types.is_numeric(cells.type):
                numeric[name] = cells
            elif name == label.name and label.cells == "number" and cell_types.is_text(cells):
                numeric[name] = pa.array(y)
        summary.sums.update({name: pc.sum(cells).as_py() or 0 for name, cells in numeric.items()})
        summary.last = {name: cells[-1].as_py() for name, cells in numeric.items()}

    def _describe(self, rows: Matrix, order: np.ndarray, share: float) -> dict[str, np.ndarray]:
        """Return the counts and the sample of one set, whose shuffled rows are at `order`.

        For a sample that turns out to lack them, there are spare rows: one of each class, or the
        one with the lowest label.
        """
        y = rows.y[order]
        classes = len(self.encoding.label.categories or ())
        weights = np.zeros(1) if rows.weight is None else rows.weight[order]
        if classes:
            class_counts = np.bincount(y.astype(int), minlength=classes)
            spare = order[np.unique(y, return_index=True)[1]]
        else:
            class_counts = np.empty(0, dtype=int)
            spare = order[[y.argmin()]]
        arrays = {
            "ends": np.array([weights.min(), weights.max()]),
            "size": np.array([len(y)]),
            "gaps": fills.count_gaps(rows.x[order]),
            "classes": class_counts,
        }
        sample = np.sort(order[: math.ceil(share * len(order))])
        for purpose, places in ("sample", sample), ("spare", spare):
            for role, array in rows.take(places).arrays().items():
                arrays[f"{purpose} {role}"] = array.ravel()
        return arrays
