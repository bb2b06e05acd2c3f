"""Load sparse tables: LIBSVM with many columns, or matrices of SciPy's."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from coord import boosters
from coord.base import memory, progress
from coord.data import columns, copies, roles, tables, validation
from coord.data.encoded_data import Dataset
from coord.data.encoding import Sparse
from coord.data.inspection import sample
from coord.data.loading import screening
from coord.data.loading.inspected import Inspected
from coord.data.overlap import Overlap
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
INSPECTED = 50  # Columns: so many of the commonest, and of those that go most with the label.
_DENSE_ONLY = "text", "weight", "margin", "time", "fold", "missing", "preprocessor"


def applies(study: StudyFile, data: Data) -> bool:
    needs = [f"data.{key}" for key in _DENSE_ONLY if getattr(data, key)]
    needs += [] if all(map(str.isdecimal, data.drop)) else ["data.drop"]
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


def _rows(read: list[sparse.Rows], places: np.ndarray) -> Any:
    """Those rows of all the batches, as one CSR matrix."""
    width, start, each = max(rows.x.shape[1] for rows in read), 0, []
    for rows in read:
        end = start + rows.x.shape[0]
        some = rows.x[places[(start <= places) & (places < end)] - start]
        some.resize(some.shape[0], width)
        each.append(Matrix(some, np.empty(0)))
        start = end
    return matrices.stacked(each).x


class Loading(Inspected):
    def dataset(self) -> Dataset:
        data = self.data
        read, table = self._read("data.train", data.train, self.request)
        named = table
        for name in dict.fromkeys(["", *filter(str.isdecimal, [*data.drop, *data.keep])]):
            named = named.append_column(name, pa.nulls(len(table)))
        self._take_roles(named)
        if WEIGHT in table.column_names and self.roles.label != WEIGHT:
            self.roles = replace(self.roles, weight=WEIGHT)
        self._understand_label(table[self.roles.label])
        table, prints = self._inspect_columns(read, table)
        with progress.step("Encoding the rows"), self._about(self._split_key, data.train):
            seed, classes = self.study.spec.search.seed, self._classes(table)
            _, split = validation.split(table, data, self.roles, classes, seed, False, prints)
            self.notes += split.notes
            is_held = np.zeros(len(table), bool) if split.is_valid is None else split.is_valid
            self._choose_columns(read, ~is_held, self.encoding.labels(table), split.fold is None)
            every = self._clustered(self._matrix(read, table, split.fold), split, slice(None))
            train, valid = self._ordered(every, ~is_held), {}
            self._fill_gaps(train.x)
            if train.fold is not None:
                valid["folds" if data.valid else "valid"] = validation.by_fold(train)
            elif is_held.any():
                valid["valid"] = self._ordered(every, is_held)
        overlap = None
        if self._checks_overlap:
            overlap = Overlap(self.findings, np.sort(copies.fingerprints(every)), table)
        for name, key, source in self._given(valid):
            valid[name] = self._other(key, source, overlap)
        test = valid.pop("test", None)
        self._check_classes(train, valid)
        found = Dataset(self.encoding, self.task, train, valid, test, self.notes)
        keys = {key: value for key, value in self.findings.keys.items() if key != "group"}
        return replace(found, split=split.way, raw=self.raw, chosen=keys)

    def _inspect_columns(
        self, read: list[sparse.Rows], table: pa.Table
    ) -> tuple[pa.Table, np.ndarray | None]:
        """Return `table` with any column that makes groups, and its rows' prints if it has copies.

        A key or a leak is among the commonest columns, or those that go most with the label.
        """
        places = sample.places(len(table), 2 * INSPECTED)
        some, x = table.take(places), _rows(read, places)
        y, has_classes = self.encoding.labels(some), self.encoding.label.categories is not None
        used = np.unique(x.indices)
        telling = screening.best(
            [sparse.selected(x, used)], screening.targets(y, has_classes), 2 * INSPECTED
        )
        names = [name for name in map(str, used[telling]) if name not in self.data.drop]
        cells = sparse.selected(x, np.array(names, dtype=int)).toarray() if names else x[:, :0]
        for place, name in enumerate(names):
            some = some.append_column(name, pa.array(cells[:, place], pa.float64()))
        self.roles = replace(self.roles, features=[*names, ""])
        inspected = self._inspect(some, len(table))
        if "group" in self.roles.chosen:
            column = np.array([int(str(self.roles.group))])
            each = [sparse.selected(rows.x, column).toarray()[:, 0] for rows in read]
            table = table.append_column(str(self.roles.group), pa.array(np.concatenate(each)))
        self.findings.has_copies = False
        if self.data.split == "auto" and self.task != "ranking":
            x = self._without_unwanted(x)
            chance = screening.chance_of_equal_rows(x)
            self.findings.has_copies = copies.are_present(
                copies.of_sparse(x), chance, inspected.targets
            )
        if not self.findings.has_copies:
            return table, None
        each = [copies.of_sparse(self._without_unwanted(rows.x)) for rows in read]
        return table, np.concatenate(each)

    @property
    def _unwanted(self) -> list[int]:
        return [int(name) for name in (*self.data.drop, *self.findings.left_out)]

    def _without_unwanted(self, x: Any) -> Any:
        x = x.copy()
        x.data[np.isin(x.indices, self._unwanted)] = 0
        return x

    def _other(self, key: str, source: str, overlap: Overlap | None) -> Matrix:
        read, table = self._read(key, source, Request(given=self.data.format))
        with self._about(key, source):
            rows, is_counted = self._matrix(read, table), np.ones(len(table), bool)
            if overlap:
                prints = copies.fingerprints(rows)
                is_counted = overlap.counted(key, prints, table, self.notes, rows.group)
            return self._ordered(rows, is_counted)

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
        used = np.setdiff1d(np.concatenate(list(each)), self._unwanted).astype(np.int64)
        if not len(used):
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
