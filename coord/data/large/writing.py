"""The last pass: encode each piece into parts, and keep a sample of them."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns, copies, fills, totals
from coord.data.encoding import Encoding
from coord.data.large import profiles
from coord.data.large.passes import Answer
from coord.data.large.pieces import Pieces
from coord.data.roles import Roles
from coord.schema import Config
from coord.storage import Matrix, matrices, parts

COUNTED, CLUSTERS = "counted", "clusters"


@dataclass(frozen=True)
class Writer:
    pieces: Pieces
    encoding: Encoding
    roles: Roles
    kept: list[str]
    shares: list[float]  # That its sample takes of each set: train and any held out, or one other.
    is_stored: bool  # As parts. If not, only its sample is.
    has_fates: bool
    has_prints: bool
    seed: int
    is_masked: bool = False  # Only some of its labelled rows count, and the desk says which.

    def encoded(self, batch: pa.Table, first_row: int) -> Matrix:
        encoding, weight = self.encoding, self.roles.weight
        encoding.require(batch, [column.name for column in encoding.features])
        weights = self.roles.unchecked_weights(batch) if weight else None
        x, margins = encoding.matrix(batch, first_row), encoding.margins(batch, first_row)
        return Matrix(x, encoding.labels(batch), weights, margins)

    def write(self, piece: int) -> Answer:
        pieces, label = self.pieces, self.roles.label
        by_row = pieces.desk.get(profiles.FATES, piece) if self.has_fates else {}
        every = np.asarray(by_row[profiles.FATES]) if self.has_fates else None
        apart = [name for name in self.roles.splitting_columns if name in pieces.names]
        clusters = by_row.get(CLUSTERS)
        counted = None
        if self.is_masked:
            counted = np.asarray(pieces.desk.get(f"{pieces.tag}-{COUNTED}", piece)[COUNTED])
        arrays: dict[str, list[pa.Array]] = {}
        about: Config = {"gaps": Counter(), "sums": Counter(), "unlabelled": 0, "parts": []}
        start, features = 0, [name for name in self.roles.features if name in pieces.names]
        for number, batch in enumerate(pieces.batches(piece)):
            is_labelled = np.asarray(columns.cleaned(batch[label], keep=self.kept).is_valid())
            fates = is_labelled - 1 if every is None else every[start : start + len(batch)]
            first_row, start = int(pieces.starts[piece]) + start, start + len(batch)
            about["gaps"].update(
                {name: columns.gaps(batch[name]) for name in features if self.has_fates}
            )
            about["unlabelled"] += int(len(batch) - is_labelled.sum())
            if not is_labelled.all():
                batch, fates = batch.filter(is_labelled), fates[is_labelled]
            if counted is not None:
                is_counted, counted = counted[: len(batch)], counted[len(batch) :]
                batch, fates = batch.filter(is_counted), fates[is_counted]
            if not len(batch):
                continue
            rows = sampled = self.encoded(batch, first_row)
            if clusters is not None:  # Only the samples need them, since only those are scored.
                own = np.asarray(clusters[start - len(is_labelled) : start])[is_labelled]
                sampled = replace(rows, cluster=own.astype(np.float64))
            _add_sums(
                about, batch, label, rows.y if self.encoding.label.cells == "number" else None
            )
            if not self.has_fates and not piece and "unseen" not in about:
                about["unseen"] = self.encoding.mostly_unseen(batch)
            found = {} if self.has_fates else {f"column {name}": batch[name] for name in apart}
            for fate in np.unique(fates).tolist():
                name = f"{pieces.tag}-{fate}-{piece}-{number}.npy"
                rng = np.random.default_rng([self.seed, fate, piece, number])
                order = rng.permutation(np.flatnonzero(fates == fate))
                if self.is_stored:
                    part = parts.write(pieces.desk.store, pieces.desk.folder, name, rows, order)
                    about["parts"].append((fate, part.model_dump()))
                found |= {
                    f"{fate} {key}": v for key, v in self._digest(sampled, order, fate).items()
                }
            if self.has_prints:
                found["prints"] = pa.array(copies.fingerprints(rows))
            for key, array in found.items():
                arrays.setdefault(key, []).extend(getattr(array, "chunks", [array]))
        answer = {key: pa.concat_arrays(each) for key, each in arrays.items()}
        return answer | {"about": pa.array([json.dumps(about)], pa.large_string())}

    def _digest(self, rows: Matrix, order: np.ndarray, fate: int) -> Answer:
        """The sample; and for when it lacks them, a row of each class or of the lowest label."""
        y, classes = rows.y[order], len(self.encoding.label.categories or ())
        sample = np.sort(order[: math.ceil(self.shares[fate] * len(order))])
        spare = order[np.unique(y, return_index=True)[1] if classes else [y.argmin()]]
        weights = np.zeros(1) if rows.weight is None else rows.weight[order]
        found = {"ends": np.array([weights.min(), weights.max()]), "size": np.array([len(y)])}
        found["gaps"] = fills.count_gaps(rows.x[order])
        found["classes"] = np.bincount(y.astype(int), minlength=classes) if classes else y[:0]
        for kind, places in ("sample", sample), ("spare", spare):
            found |= {f"{kind} {role}": v.ravel() for role, v in rows.take(places).arrays().items()}
        return {key: pa.array(array) for key, array in found.items()}


def _add_sums(about: Config, batch: pa.Table, label: str, y: np.ndarray | None) -> None:
    kinds = pa.types.is_integer, pa.types.is_floating
    numeric = {f.name: batch[f.name] for f in batch.schema if any(is_a(f.type) for is_a in kinds)}
    if y is not None and columns.is_text(batch[label]):
        numeric[label] = pa.array(y)
    about["sums"].update({name: pc.sum(cells).as_py() or 0 for name, cells in numeric.items()})
    about["last"] = {
        name: numeric[name][-1].as_py() for name in batch.column_names if name in numeric
    }


@dataclass
class Written:
    """One set, from all pieces."""

    stored: list[parts.Part] = field(default_factory=list)
    arrays: dict[str, list[np.ndarray]] = field(default_factory=dict)

    def array(self, key: str) -> np.ndarray:
        return np.concatenate(self.arrays.get(key, [np.empty(0)]))

    @property
    def rows(self) -> int:
        return int(self.array("size").sum())

    @property
    def class_counts(self) -> list[int]:
        return list(
            map(int, self.array("classes").reshape(len(self.array("size")), -1).sum(axis=0))
        )

    @property
    def gaps(self) -> np.ndarray:
        """How many NaNs each feature has."""
        return np.asarray(self.array("gaps").reshape(len(self.array("size")), -1).sum(axis=0))

    def sampled_features(self) -> np.ndarray:
        return self.array("sample x").reshape(len(self.array("sample y")), -1)

    def sample(self, encoding: Encoding) -> Matrix:
        sample, spare = (self._matrix(kind, len(encoding.margin)) for kind in ("sample", "spare"))
        labels, firsts = np.unique(spare.y, return_index=True)
        if encoding.label.categories is None:
            lacking = firsts[:1][labels[:1] <= min(0, np.nextafter(sample.y.min(), -np.inf))]
        else:
            lacking = firsts[~np.isin(labels, sample.y)]
        return matrices.stacked([sample, spare.take(lacking)]) if len(lacking) else sample

    def _matrix(self, kind: str, margins: int) -> Matrix:
        keys = [key for key in self.arrays if key.startswith(kind)]
        found = {key.partition(" ")[2]: np.concatenate(self.arrays.pop(key)) for key in keys}
        for role in ("x", "margin") if margins > 1 else ("x",):
            found[role] = found[role].reshape(len(found["y"]), -1)
        return Matrix(**found)


class Gathered:
    """One table, from all pieces."""

    def __init__(self, answers: Iterable[Answer], sets: int) -> None:
        self.sets = [Written() for _ in range(sets)]
        self.gaps, self.sums, self.unlabelled = Counter[str](), Counter[str](), 0
        self.last: Config = {}
        self.prints: list[np.ndarray] = []  # Each piece's labelled rows', in their order.
        self.unseen: list[str] | None = None
        self._columns: dict[str, list[pa.Array]] = {}
        for answer in answers:
            self._add(json.loads(answer.pop("about")[0].as_py()), answer)

    def _add(self, about: Config, answer: Answer) -> None:
        self.gaps.update(about["gaps"])
        self.sums.update(about["sums"])
        self.unlabelled, self.last = (
            self.unlabelled + about["unlabelled"],
            about.get("last", self.last),
        )
        self.unseen = about.get("unseen") if self.unseen is None else self.unseen
        for fate, part in about["parts"]:
            self.sets[fate].stored.append(parts.Part.model_validate(part))
        self.prints.append(np.asarray(answer.get("prints", np.empty(0, np.uint64))))
        for key, array in answer.items():
            owner, _, name = key.partition(" ")
            if owner == "column":
                self._columns.setdefault(name, []).append(array)
            elif name:
                self.sets[int(owner)].arrays.setdefault(name, []).append(np.asarray(array))

    @property
    def columns(self) -> pa.Table:
        """Those of groups and times."""
        return pa.table({name: pa.chunked_array(each) for name, each in self._columns.items()})

    @property
    def ending(self) -> pa.Table:
        """A short table with the same last row, and the same sums above it."""
        above = totals.FEWEST_SUMMED
        rest = {name: (self.sums[name] - (last or 0)) / above for name, last in self.last.items()}
        return pa.table(
            {n: pa.array([rest[n]] * above + [v and float(v)], "f8") for n, v in self.last.items()}
        )
