"""Load tables that fit in this process."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from coord.base import memory
from coord.data import (
    columns,
    copies,
    free_text,
    preprocessing,
    roles,
    stacking,
    tables,
    totals,
    validation,
)
from coord.data.columns import Cells, Column
from coord.data.encoded_data import Dataset
from coord.data.encoding import unseen_warning
from coord.data.inspection import sample
from coord.data.inspection.findings import Findings
from coord.data.loading.decisions import has_32_bits
from coord.data.loading.inspected import Inspected
from coord.data.overlap import Overlap
from coord.data.readers.request import Request
from coord.errors import InputError, located, quoted
from coord.schema import Data, Note, StudyFile
from coord.storage import Matrix

MOST_CELLS_TO_BAG = 20_000_000  # Folds keep the table twice. A larger one gets a holdout.
PIECE_ROWS = 50_000


def may_bag(study: StudyFile) -> bool:
    """Whether coord chooses folds. A preprocessor is fitted once, so it would see all of them."""
    data = study.spec.data
    if not data or data.preprocessor or data.gap or data.window:
        return False
    return study.spec.is_blend and not (data.folds or data.fold or data.holdout or data.valid)


class InMemory(Inspected):
    def __init__(self, study: StudyFile, data: Data, is_modern: bool) -> None:
        super().__init__(study, data, is_modern)
        if data.preprocessor and data.folds:
            raise InputError(
                "data.preprocessor: it is fitted once, so it would see every fold's held-out rows. "
                "Remove it, or data.folds."
            )
        self._take_roles(table := self._read("data.train", data.train, self.request))
        self.gaps = {name: columns.gaps(table[name]) for name in self.roles.features}
        with self._about("data.train", data.train):
            self._keep_classes(table[self.roles.label])
            self.table = self._labelled(table, data.train)
            size = 8 * len(self.table) * (len(self.roles.features) + 5) * (4 if data.folds else 3)
            memory.require(size, "encoding it", "Use a sample of its rows, or a larger machine.")
        self._understand_label(self.table[self.roles.label])
        inputs, self.findings = self.roles.features, Findings(self.roles)
        if is_modern:
            places = sample.places(len(self.table), len(inputs))
            self._inspect(self.table.take(places), len(self.table))
        with self._about("data.train", data.train):
            # A preprocessor may make something of an identifier, such as a title of a name.
            self.cells = self._cells(
                self.table, inputs if data.preprocessor else self.roles.features
            )
        self.package: bytes | None = None
        self.preprocessor: preprocessing.Preprocessor | None = None

    def dataset(self) -> Dataset:
        data, whole = self.data, self.table.select(self.roles.splitting_columns)
        with self._about(self._split_key, data.train):
            classes, seed = self._classes(self.table), self.study.spec.search.seed
            prints = None
            if self.findings.has_copies:
                prints = copies.of_table(self.table.select(self.roles.features))
            self.table, split = validation.split(
                self.table, data, self.roles, classes, seed, self._bags, prints
            )
        held_out = None if split.is_valid is None else self._held(split.is_valid)
        self.notes += split.notes
        is_train = slice(None) if split.is_valid is None else ~split.is_valid
        train, valid = self._clustered(self._fitted_train(split.fold), split, is_train), {}
        seen = [train]
        if train.fold is not None:
            valid["folds" if data.valid else "valid"] = validation.by_fold(train)
        elif held_out is not None and split.is_valid is not None:
            with self._about("data.train", data.train):
                rows = self._encoded(held_out, self._prepared(held_out))
            valid["valid"] = self._clustered(rows, split, split.is_valid)
            seen.append(valid["valid"])
        overlap = None
        if self._checks_overlap:
            each = [copies.fingerprints(self._unscored(rows)) for rows in seen]
            overlap = Overlap(self.findings, np.sort(np.concatenate(each)), whole)
        for name, key, source in self._given(valid):
            valid[name] = self._other(key, source, overlap)
        test = valid.pop("test", None)
        self._check_classes(train, valid)
        return Dataset(
            self.encoding,
            self.task,
            train,
            valid,
            test,
            self.notes,
            format=self.format,
            split=split.way,
            ordered=bool(split.periods) and split.fold is not None,
            preprocessor=self.package,
            gaps=self.gaps,
            raw=self.raw,
            spans=split.spans,
            periods=split.periods,
            apart=self._apart,
            chosen=self.findings.keys,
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
        is_small = len(self.table) * len(self.cells) <= MOST_CELLS_TO_BAG
        return may_bag(self.study) and is_small

    def _fitted_train(self, fold: np.ndarray | None) -> Matrix:
        data, features, cells = self.data, self.table, self.cells
        if reference := data.preprocessor:
            inputs = self._fitted_inputs(self.table, cells)
            self._amend(preprocessor=reference, inputs=inputs)
            with located(f"data.preprocessor: {reference}"):
                y, folder = self.encoding.labels(self.table), self.study.folder
                self.package, features = preprocessing.fit(reference, folder, inputs, self.table, y)
                # The other sets get the packed one, so that they are scored as `predict` will.
                self.preprocessor = preprocessing.load(self.package, True, folder)
                outputs = [
                    one for one in features.column_names if one not in self.findings.left_out
                ]
                cells = self._cells(features, outputs)
        with self._about("data.train", data.train):
            texts = self._texts(features, cells, fold)
            cells = {name: kind for name, kind in cells.items() if name not in texts}
            fitted = self._fitted_columns(features, cells)
            for name, one in texts.items():
                titles = one.text.titles
                fitted += [Column(name=name, cells="text", aspect=title) for title in titles]
            self._amend(features=fitted, texts={name: one.text for name, one in texts.items()})
            train = self._encoded(self.table, features, fold, texts)
        if self.is_modern and has_32_bits(self.study):
            self._count_from_origins(train.x)
        self._fill_gaps(train.x, y=train.y)
        return train

    def _texts(
        self, table: pa.Table, cells: dict[str, Cells], fold: np.ndarray | None
    ) -> dict[str, free_text.FittedText]:
        found = {}
        for name, kind in cells.items() if self.is_modern else ():
            is_text = kind == "text" and name not in self.categorical
            if name in self.data.text or (is_text and free_text.is_free(table[name])):
                groups, classes = self.roles.groups(self.table), self.encoding.label.categories
                units = np.arange(len(table)) if groups is None else groups
                parting = stacking.Parting(fold, bool(self.roles.time), units)
                y = self.encoding.labels(self.table)
                if fitted := free_text.fit(table[name], y, len(classes or ()), parting):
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
        texts: dict[str, free_text.FittedText] | None = None,
    ) -> Matrix:
        encoding = self.encoding
        groups = self.roles.groups(table) if self.task == "ranking" else None
        known = {name: one.x for name, one in (texts or {}).items()}
        by_fold = free_text.fold_features(encoding.features, texts or {})
        parts = encoding.matrix(x, 0, known), encoding.labels(table), self.roles.weights(table)
        queries = None if groups is None else groups.astype(np.float64)
        rows = Matrix(*parts, encoding.margins(table), queries, fold, by_fold)
        return rows if groups is None else roles.by_query(rows)

    def _other(self, key: str, source: str, overlap: Overlap | None) -> Matrix:
        table = self._read(key, source, self._other_request(self.table))
        with self._about(key, source):
            self._require_label(table.column_names)
            table = self._labelled(table, source)
            rows = self._encoded(table, features := self._prepared(table))
            if mostly_unseen := self.encoding.mostly_unseen(features):
                self.notes.append(unseen_warning(key, mostly_unseen))
            if overlap:
                prints = copies.fingerprints(self._unscored(rows))
                is_counted = overlap.counted(key, prints, table, self.notes, rows.group)
                rows = rows if is_counted.all() else rows.take(is_counted)
        return rows

    def _read(self, key: str, source: str, request: Request) -> pa.Table:
        with located(key):
            table = tables.read(self.study.frames.get(source, source), self.study.folder, request)
        self.raw.append((key, request.digest.hexdigest()))
        return table

    def _labelled(self, table: pa.Table, source: str) -> pa.Table:
        cells = columns.cleaned(table[label := self.roles.label], keep=self.kept)
        self._count_unlabelled(cells.null_count, len(table), source)
        table = table.filter(cells.is_valid()) if cells.null_count else table
        totals.refuse_totals(table, label)
        return table
