"""Load sparse tables: LIBSVM with many columns, or matrices of SciPy's."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from coord import boosters
from coord.base import memory, progress
from coord.data import columns, roles, tables, validation
from coord.data.encoded_data import Dataset
from coord.data.encoding import Sparse
from coord.data.loading import screening
from coord.data.loading.decisions import Decisions
from coord.data.readers import files, sparse
from coord.data.readers.formats import LABEL, QID
from coord.data.readers.request import Request
from coord.errors import InputError, located
from coord.schema import Data, Note, StudyFile
from coord.schema.specfile import SparseFrame
from coord.storage import Matrix, matrices

WEIGHT = "weight"
# LightGBM visits every cell as it starts a fit, and even an empty one takes 10 ns.
MOST_CELLS, FEWEST_KEPT = 500_000_000, 2000
BYTES_PER_VALUE = 40  # As read, selected and split.
# Keys of `data` that name or change columns.
_DENSE_ONLY = "drop", "text", "weight", "margin", "time", "fold", "missing", "preprocessor"


def applies(study: StudyFile, data: Data) -> bool:
    needs = [f"data.{key}" for key in _DENSE_ONLY if getattr(data, key)]
    needs += ["data.categorical"] * bool(set(data.categorical) - {data.label})
    needs += ['final.ensemble "auto"'] * (study.spec.final.ensemble == "auto")
    if isinstance(frame := study.frames.get(data.train), SparseFrame):
        for key in [*needs, *["data.group"] * bool(data.group)]:
            raise InputError(f"{key} does not go with a sparse matrix. Remove it.")
        return True
    for info in map(boosters.info, study.spec.model):
        named = {key.rpartition(".")[2] for key in study.spec.params}
        by_column = {*info.PER_FEATURE, *info.NEEDS_FINITE, "interaction_constraints"}
        needs += ["model"] * (info.FOR_SPARSE is None) + list(named & by_column)
    is_plain = not needs and data.label in (None, LABEL) and data.group in (None, QID)
    return frame is None and is_plain and sparse.is_wide(data.train, study.folder, data.format)


class Loading(Decisions):
    def dataset(self) -> Dataset:
        data = self.data
        read, table = self._read("data.train", data.train, self.request)
        self._take_roles(table.append_column("", pa.nulls(len(table))))
        if WEIGHT in table.column_names and self.roles.label != WEIGHT:
            self.roles = replace(self.roles, weight=WEIGHT)
        self._understand_label(table[self.roles.label])
        with progress.step("Encoding the rows"), self._about(self._split_key, data.train):
            seed, classes = self.study.spec.search.seed, self._classes(table)
            _, split = validation.split(table, data, self.roles, classes, seed, False)
            self.notes += split.notes
            is_held = np.zeros(len(table), bool) if split.is_valid is None else split.is_valid
            self._choose_columns(read, ~is_held, self.encoding.labels(table), split.fold is None)
            every = self._matrix(read, table, split.fold)
            train, valid = self._ordered(every, ~is_held), {}
            if train.fold is not None:
                valid["folds" if data.valid else "valid"] = validation.by_fold(train)
            elif is_held.any():
                valid["valid"] = self._ordered(every, is_held)
        for name, key, source in self._given(valid):
            request = Request(given=data.format)
            read, table = self._read(key, source, request)
            with self._about(key, source):
                valid[name] = self._ordered(self._matrix(read, table), np.ones(len(table), bool))
        test = valid.pop("test", None)
        self._check_classes(train, valid)
        found = Dataset(self.encoding, self.task, train, valid, test, self.notes)
        return replace(found, split=split.way, raw=self.raw)

    def _read(self, key: str, source: str, request: Request) -> tuple[list[sparse.Rows], pa.Table]:
        """With a table of all but the features."""
        name, read, values = tables.name_of(source), list[sparse.Rows](), 0
        given = self.study.frames.get(source, source)
        with located(key), progress.step(f"Reading {name}"):
            for rows in sparse.batches(given, self.study.folder, request):
                read.append(rows)
                fix = "Use a sample of its rows, or a larger machine."
                memory.require(
                    BYTES_PER_VALUE * (values := values + rows.x.nnz), f"reading {name}", fix
                )
        self.raw.append((key, request.digest.hexdigest()))
        request.own_label, found = LABEL, dict[str, pa.Array]()
        for column, role in (self.data.label or LABEL, "y"), (WEIGHT, "weight"), (QID, "queries"):
            if each := [one for rows in read if (one := getattr(rows, role)) is not None]:
                found.setdefault(column, pa.array(np.concatenate(each), from_pandas=True))
        with self._about(key, source):
            if QID not in found and isinstance(given, str):
                found |= self._listed_queries(given)
            request.own_group = QID if QID in found else None
            if not (count := sum(rows.x.shape[0] for rows in read)) or not found:
                raise InputError("it has no labelled rows. Add some.")
            if any(len(cells) != count for cells in found.values()):
                raise InputError("some of its rows have no query, or a query no rows. Fix that.")
            table = pa.table(found)
            if gaps := columns.cleaned(table.column(0), keep=columns.MISSING).null_count:
                raise InputError(f"{gaps:,} row(s) have no label. Remove them.")
        self.kept = list(columns.MISSING)
        return read, table

    def _listed_queries(self, source: str) -> dict[str, pa.Array]:
        if "://" in source:
            return {}
        with files.found(source, self.study.folder) as found:
            if not found[0].queries:
                return {}
            sizes = np.diff(tables.query_ends(found[0]), prepend=0)
        return {QID: pa.array(np.repeat(np.arange(len(sizes)), sizes))}

    def _choose_columns(
        self, read: list[sparse.Rows], is_train: np.ndarray, y: np.ndarray, may_see_labels: bool
    ) -> None:
        """With folds every label is held out once, so none may have a say."""
        masks = np.split(is_train, np.cumsum([rows.x.shape[0] for rows in read])[:-1])
        each = (np.unique(rows.x[mask].indices) for rows, mask in zip(read, masks, strict=True))
        if not len(used := np.unique(np.concatenate(list(each)))):
            raise InputError("all its features are 0. Give it some to learn from.")
        most = self.data.sparse_columns or max(FEWEST_KEPT, MOST_CELLS // int(is_train.sum()))
        if len(used) > most:
            pieces = (sparse.selected(r.x[mask], used) for r, mask in zip(read, masks, strict=True))
            has_classes = self.encoding.label.categories is not None
            targets = screening.targets(y[is_train], has_classes)
            kept = screening.best(pieces, targets if may_see_labels else targets[:, :0], most)
            how = " or go most with the label" * may_see_labels
            self.notes.append(
                Note(
                    f"Of {len(used):,} columns, it keeps the {most:,} that are commonest{how}. "
                    "data.sparse_columns changes that."
                )
            )
            used = used[kept]
        width = read[0].x.shape[1] if read[0].is_matrix else None
        self._amend(sparse=Sparse(columns=used.tolist(), width=width))

    def _matrix(
        self, read: list[sparse.Rows], table: pa.Table, fold: np.ndarray | None = None
    ) -> Matrix:
        """It empties `read`."""
        chosen = self.encoding.sparse
        assert chosen
        each = [Matrix(chosen.features(read.pop(0)), np.empty(0)) for _ in range(len(read))]
        groups = self.roles.groups(table) if self.task == "ranking" else None
        weight = self.roles.weights(table)
        queries = None if groups is None else groups.astype(np.float64)
        return Matrix(
            matrices.stacked(each).x, self.encoding.labels(table), weight, None, queries, fold
        )

    def _ordered(self, rows: Matrix, mask: np.ndarray) -> Matrix:
        rows = rows if mask.all() else rows.take(mask)
        return rows if rows.group is None else roles.by_query(rows)
