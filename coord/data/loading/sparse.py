"""The source for sparse tables: LIBSVM with many columns, or matrices of SciPy's."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from coord import boosters
from coord.base import memory, progress
from coord.data import cell_types, copies, fills, tables
from coord.data.encoded_data import Dataset
from coord.data.encoding import Encoding, Sparse
from coord.data.inspection import sample
from coord.data.inspection.findings import Findings
from coord.data.inspection.sample import Sample
from coord.data.labels import LabelCells
from coord.data.loading import screening
from coord.data.loading.context import Context, GivenTable
from coord.data.loading.source import Decisions, Drawn, EncodedTrain
from coord.data.overlap import Overlap
from coord.data.readers import files, sparse
from coord.data.readers.libsvm import LABEL, QID
from coord.data.readers.request import Request
from coord.data.roles import Roles, by_query
from coord.data.validation import Split, ToSplit
from coord.errors import InputError, located
from coord.portable.values import MISSING
from coord.schema import Data, Note, Spec, StudyFile
from coord.schema.spec import Format
from coord.schema.specfile import SparseFrame
from coord.storage import Matrix, matrix

WEIGHT = "weight"
OTHER_FEATURES = ""  # In `Roles`, this name stands for all columns that are not inspected.
# LightGBM visits every cell as it starts a fit, and even an empty one takes 10 ns.
MOST_CELLS = 500_000_000
FEWEST_KEPT_COLUMNS = 2000
BYTES_PER_VALUE = 40  # As read, selected and split.
INSPECTED_COLUMNS = 100  # The commonest, and those that go most with the label.
# Keys of `data` that name or change columns.
_DENSE_KEYS = "text", "weight", "margin", "time", "fold", "missing", "preprocessor"


def applies(study: StudyFile, data: Data) -> bool:
    """Say whether train is to stay sparse. A sparse matrix must, or else it is refused."""
    dense_keys = _keys_for_dense_tables(data)
    frame = study.frames.get(data.train)
    if isinstance(frame, SparseFrame):
        if dense_keys or data.group:
            key = dense_keys[0] if dense_keys else "data.group"
            raise InputError(f"{key} does not go with a sparse matrix. Remove it.")
        return True
    if frame is not None or dense_keys or _boosters_need_dense(study.spec):
        return False
    names_other_columns = data.label not in (None, LABEL) or data.group not in (None, QID)
    return not names_other_columns and sparse.is_wide(data.train, study.folder, data.format)


def _keys_for_dense_tables(data: Data) -> list[str]:
    keys = [f"data.{key}" for key in _DENSE_KEYS if getattr(data, key)]
    if not all(name.isdecimal() for name in data.drop):
        keys.append("data.drop")
    if set(data.categorical) - {data.label}:
        keys.append("data.categorical")
    return keys


def _boosters_need_dense(spec: Spec) -> bool:
    parameters = {key.rpartition(".")[2] for key in spec.params}
    for kind in map(boosters.kind, spec.model):
        if not kind.takes_sparse or parameters.intersection(kind.parameters.dense_only):
            return True
    return False


class SparseTables:
    """A `Source` that holds train's features as batches of CSR, and the rest as an Arrow table."""

    _batches: list[sparse.Rows]
    _table: pa.Table
    _drawn: Any  # The features of the inspected rows.
    _every_row: Matrix

    def __init__(self, context: Context) -> None:
        self._context = context

    def read_train(self) -> Roles:
        context, data = self._context, self._context.data
        self._batches, self._table = self._read(context.train, context.request)
        numbered = [name for name in (*data.drop, *data.keep) if name.isdecimal()]
        header = self._table
        for name in dict.fromkeys([OTHER_FEATURES, *numbered]):
            header = header.append_column(name, pa.nulls(len(header)))
        roles = Roles.of(data, header, context.request)
        if WEIGHT in self._table.column_names and roles.label != WEIGHT:
            return replace(roles, weight=WEIGHT)
        return roles

    def label_cells(self, label: str) -> LabelCells:
        return LabelCells(label, self._table[label], kept_marks=list(MISSING))

    def keep_labelled(self, roles: Roles, is_labelled: np.ndarray) -> None:
        """Keep every row: reading has refused a table in which some have no label."""

    def draw(self, roles: Roles, encoding: Encoding) -> Drawn:
        """Draw the columns in which a key or a leak would be: the commonest and most telling."""
        places = sample.places(len(self._table), INSPECTED_COLUMNS)
        table = self._table.take(places)
        self._drawn = _take(self._batches, places)
        used = np.unique(self._drawn.indices)
        targets = screening.targets(encoding.labels(table), encoding.label.categories is not None)
        best = screening.best([sparse.selected(self._drawn, used)], targets, INSPECTED_COLUMNS)
        names = [name for name in map(str, used[best]) if name not in self._context.data.drop]
        if names:
            cells = sparse.selected(self._drawn, np.array(names, dtype=int)).toarray()
            for name, column in zip(names, cells.T, strict=True):
                table = table.append_column(name, pa.array(column, pa.float64()))
        return Drawn(table, replace(roles, features=[*names, OTHER_FEATURES]), len(self._table))

    def has_copies(self, sample: Sample, findings: Findings) -> bool:
        """Compare all columns of the drawn rows: in the few that are inspected, many are equal."""
        x = _without(self._drawn, self._unwanted(findings))
        chance = copies.chance_of_equal_rows(x)
        return copies.are_present(copies.of_sparse(x), chance, sample.targets)

    def to_split(self, decisions: Decisions) -> ToSplit:
        roles = decisions.roles
        if roles.group and "group" in roles.chosen:
            place = np.array([int(roles.group)])
            cells = [sparse.selected(batch.x, place).toarray()[:, 0] for batch in self._batches]
            self._table = self._table.append_column(roles.group, pa.array(np.concatenate(cells)))
        prints = None
        if decisions.has_copies:
            unwanted = self._unwanted(decisions.findings)
            prints = np.concatenate(
                [copies.of_sparse(_without(batch.x, unwanted)) for batch in self._batches]
            )
        with self._context.train.blamed(self._context.split_key):
            return ToSplit(self._table, decisions.classes(self._table), prints)

    def encode_train(self, decisions: Decisions, split: Split) -> EncodedTrain:
        is_held = np.zeros(len(self._table), bool) if split.is_valid is None else split.is_valid
        with self._context.train.blamed(self._context.split_key):
            # With folds every label is held out once, so none may have a say.
            chosen = self._choose_columns(decisions, ~is_held, may_see_labels=split.fold is None)
            rows = _encode(self._batches, self._table, chosen, decisions)
            self._every_row = split.clustered(replace(rows, fold=split.fold), slice(None))
            train = _subset(self._every_row, ~is_held)
            chosen = chosen.model_copy(update={"fills": fills.for_sparse(train.x)})
            chosen.filled(train.x)
            held_out = _subset(self._every_row, is_held) if is_held.any() else None
        encoding = decisions.encoding.model_copy(update={"sparse": chosen})
        return EncodedTrain(encoding, train, held_out)

    def fingerprints(self) -> np.ndarray:
        return copies.fingerprints(self._every_row)

    def encode_other(
        self, table: GivenTable, decisions: Decisions, overlap: Overlap | None
    ) -> Matrix:
        context = self._context
        batches, others = self._read(table, Request(given=context.data.format))
        assert decisions.encoding.sparse
        with table.blamed():
            rows = _encode(batches, others, decisions.encoding.sparse, decisions)
            is_counted = np.ones(len(others), bool)
            if overlap:
                prints = copies.fingerprints(rows)
                is_counted = overlap.counted(table.key, prints, others, context.notes, rows.group)
            return _subset(rows, is_counted)

    def completed(self, dataset: Dataset) -> Dataset:
        """Leave out any group that was chosen: data.group would make the table dense."""
        chosen = {key: value for key, value in dataset.chosen.items() if key != "group"}
        return replace(dataset, format=Format(), apart=None, chosen=chosen)

    def _unwanted(self, findings: Findings) -> list[int]:
        return [int(name) for name in (*self._context.data.drop, *findings.left_out)]

    def _read(self, table: GivenTable, request: Request) -> tuple[list[sparse.Rows], pa.Table]:
        """Return a table's batches, and an Arrow table of all but their features."""
        context = self._context
        readable = context.readable(table)
        batches = []
        size = 0
        with located(table.key), progress.step(f"Reading {table.name}"):
            for batch in sparse.batches(readable, context.study.folder, request):
                batches.append(batch)
                size += BYTES_PER_VALUE * batch.x.nnz
                fix = "Use a sample of its rows, or a larger machine."
                memory.require(size, f"reading {table.name}", fix)
        context.record_hash(table, request)
        columns = _columns_beside_features(batches, context.data.label or LABEL)
        with table.blamed():
            if QID not in columns and isinstance(readable, str):
                columns |= self._listed_queries(readable)
            request.own_label = LABEL
            request.own_group = QID if QID in columns else None
            return batches, _checked_table(columns, sum(batch.x.shape[0] for batch in batches))

    def _listed_queries(self, source: str) -> dict[str, pa.Array]:
        """Return the column that a .query file beside the table makes, if there is one."""
        if "://" in source:
            return {}
        with files.found(source, self._context.study.folder) as local_files:
            if not local_files[0].queries:
                return {}
            sizes = np.diff(tables.query_ends(local_files[0]), prepend=0)
        return {QID: pa.array(np.repeat(np.arange(len(sizes)), sizes))}

    def _choose_columns(
        self, decisions: Decisions, is_train: np.ndarray, may_see_labels: bool
    ) -> Sparse:
        context, encoding = self._context, decisions.encoding
        ends = np.cumsum([batch.x.shape[0] for batch in self._batches])
        masked = list(zip(self._batches, np.split(is_train, ends[:-1]), strict=True))
        filled = np.concatenate([np.unique(batch.x[mask].indices) for batch, mask in masked])
        used = np.setdiff1d(filled, self._unwanted(decisions.findings)).astype(np.int64)
        if not len(used):
            raise InputError("all its features are 0. Give it some to learn from.")
        affordable = max(FEWEST_KEPT_COLUMNS, MOST_CELLS // int(is_train.sum()))
        most = context.data.sparse_columns or affordable
        if len(used) > most:
            y = encoding.labels(self._table)[is_train]
            targets = screening.targets(y, encoding.label.categories is not None)
            criterion = "are commonest or go most with the label"
            if not may_see_labels:
                targets = targets[:, :0]
                criterion = "are commonest"
            note = f"Of {len(used):,} columns, it keeps the {most:,} that {criterion}."
            context.notes.append(Note(f"{note} data.sparse_columns changes that."))
            pieces = (sparse.selected(batch.x[mask], used) for batch, mask in masked)
            used = used[screening.best(pieces, targets, most)]
        first = self._batches[0]
        return Sparse(columns=used.tolist(), width=first.x.shape[1] if first.is_matrix else None)


def _columns_beside_features(batches: list[sparse.Rows], label: str) -> dict[str, pa.Array]:
    by_role = [
        (label, [batch.y for batch in batches]),
        (WEIGHT, [batch.weight for batch in batches]),
        (QID, [batch.queries for batch in batches]),
    ]
    columns: dict[str, pa.Array] = {}
    for name, arrays in by_role:
        present = [array for array in arrays if array is not None]
        if present and name not in columns:
            columns[name] = pa.array(np.concatenate(present), from_pandas=True)
    return columns


def _checked_table(columns: dict[str, pa.Array], rows: int) -> pa.Table:
    if not rows or not columns:
        raise InputError("it has no labelled rows. Add some.")
    if any(len(cells) != rows for cells in columns.values()):
        raise InputError("some of its rows have no query, or a query no rows. Fix that.")
    table = pa.table(columns)
    unlabelled = cell_types.cleaned(table.column(0), keep=MISSING).null_count
    if unlabelled:
        raise InputError(f"{unlabelled:,} row(s) have no label. Remove them.")
    return table


def _take(batches: list[sparse.Rows], places: np.ndarray) -> Any:
    """Return those rows of all the batches, as one CSR matrix."""
    width = max(batch.x.shape[1] for batch in batches)
    pieces = []
    start = 0
    for batch in batches:
        end = start + batch.x.shape[0]
        piece = batch.x[places[(start <= places) & (places < end)] - start]
        piece.resize(piece.shape[0], width)
        pieces.append(piece)
        start = end
    return matrix.concatenated(pieces)


def _without(x: Any, columns: list[int]) -> Any:
    """Return a copy of a CSR matrix in which those columns are 0."""
    x = x.copy()
    x.data[np.isin(x.indices, columns)] = 0
    return x


def _encode(
    batches: list[sparse.Rows], table: pa.Table, chosen: Sparse, decisions: Decisions
) -> Matrix:
    """Encode a table's rows. It empties `batches`, so that they are not in memory twice."""
    pieces = []
    while batches:
        pieces.append(chosen.features(batches.pop(0)))
    return Matrix(
        group=decisions.queries(table),
        weight=decisions.roles.weights(table),
        x=matrix.concatenated(pieces),
        y=decisions.encoding.labels(table),
    )


def _subset(rows: Matrix, mask: np.ndarray) -> Matrix:
    """Return those rows, with each query's together."""
    if not mask.all():
        rows = rows.take(mask)
    return rows if rows.group is None else by_query(rows)
