"""The source for dense tables that fit in this process."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from coord.base import memory
from coord.data import (
    cell_types,
    copies,
    fills,
    free_text,
    magnitudes,
    preprocessing,
    tables,
    totals,
)
from coord.data.cell_types import Cells
from coord.data.encoded_data import Dataset
from coord.data.encoding import Encoding, unseen_warning
from coord.data.free_text import FittedText
from coord.data.inspection import sample
from coord.data.inspection.findings import Findings
from coord.data.inspection.sample import Sample
from coord.data.labels import LabelCells
from coord.data.loading import fitting
from coord.data.loading.context import Context, GivenTable
from coord.data.loading.source import Decisions, Drawn, EncodedTrain
from coord.data.overlap import Overlap
from coord.data.readers.request import Request
from coord.data.roles import Roles, by_query
from coord.data.validation import Split, ToSplit
from coord.errors import InputError, located
from coord.schema import Data
from coord.storage import Matrix

MOST_CELLS_FOR_FOLDS = 20_000_000  # Folds keep the table twice. A larger one gets a holdout.
PIECE_ROWS = 50_000
ROLE_COLUMNS = 5  # Beside the features, a row may have a label, a weight, a fold and so on.


def may_choose_folds(data: Data) -> bool:
    """Say whether coord may choose folds. A preprocessor is fitted once, so it would see all."""
    names_a_split = data.folds or data.fold or data.holdout or data.valid
    return not (names_a_split or data.preprocessor or data.gap or data.window)


class TablesInMemory:
    """A `Source` that holds train as one Arrow table."""

    _table: pa.Table  # Train. It loses its unlabelled rows, and then those that are held out.
    _gaps: dict[str, int]
    _inputs: list[str]  # The features as the study has them, before any is left out.
    _kinds: dict[str, Cells]
    _encoded: EncodedTrain

    def __init__(self, context: Context, prefers_folds: bool) -> None:
        if context.data.preprocessor and context.data.folds:
            raise InputError(
                "data.preprocessor: it is fitted once, so it would see every fold's held-out rows. "
                "Remove it, or data.folds."
            )
        self._context = context
        self._chooses_folds = prefers_folds and may_choose_folds(context.data)
        self._package: bytes | None = None
        self._preprocessor: preprocessing.Preprocessor | None = None

    def read_train(self) -> Roles:
        context = self._context
        self._table = self._read(context.train, context.request)
        roles = Roles.of(context.data, self._table, context.request)
        self._inputs = roles.features
        self._gaps = {name: cell_types.gaps(self._table[name]) for name in roles.features}
        return roles

    def label_cells(self, label: str) -> LabelCells:
        return LabelCells(label, self._table[label])

    def keep_labelled(self, roles: Roles, is_labelled: np.ndarray) -> None:
        with self._context.train.blamed():
            self._table = _labelled_rows(self._table, roles.label, is_labelled)
            copies_held = 4 if self._context.data.folds else 3
            size = 8 * len(self._table) * (len(roles.features) + ROLE_COLUMNS) * copies_held
            memory.require(size, "encoding it", "Use a sample of its rows, or a larger machine.")

    def draw(self, roles: Roles, encoding: Encoding) -> Drawn:
        places = sample.places(len(self._table), len(roles.features))
        return Drawn(self._table.take(places), roles, len(self._table))

    def has_copies(self, sample: Sample, findings: Findings) -> bool:
        return sample.has_copies(findings.roles.features)

    def to_split(self, decisions: Decisions) -> ToSplit:
        context, table = self._context, self._table
        features = decisions.roles.features
        with context.train.blamed():
            # A preprocessor may make something of an identifier, such as a title of a name.
            names = self._inputs if context.data.preprocessor else features
            self._kinds = fitting.cell_kinds(context, table, names)
        with context.train.blamed(context.split_key):
            classes = decisions.classes(table)
            prints = copies.of_table(table.select(features)) if decisions.has_copies else None
        is_small = len(table) * len(self._kinds) <= MOST_CELLS_FOR_FOLDS
        return ToSplit(table, classes, prints, chooses_folds=self._chooses_folds and is_small)

    def encode_train(self, decisions: Decisions, split: Split) -> EncodedTrain:
        if split.order is not None:
            self._table = self._table.take(split.order)
        if split.is_valid is None:
            encoding, train = self._fit(decisions, split.fold)
            self._encoded = EncodedTrain(encoding, split.clustered(train, slice(None)), None)
            return self._encoded
        held_table = self._take_out(split.is_valid)
        encoding, train = self._fit(decisions, split.fold)
        with self._context.train.blamed():
            features = self._preprocessed(encoding, held_table)
            held_out = _encode(replace(decisions, encoding=encoding), held_table, features)
        train = split.clustered(train, ~split.is_valid)
        self._encoded = EncodedTrain(encoding, train, split.clustered(held_out, split.is_valid))
        return self._encoded

    def fingerprints(self) -> np.ndarray:
        encoded = self._encoded
        sets = filter(None, [encoded.train, encoded.held_out])
        return np.concatenate([fitting.fingerprints(encoded.encoding, rows) for rows in sets])

    def encode_other(
        self, table: GivenTable, decisions: Decisions, overlap: Overlap | None
    ) -> Matrix:
        context, encoding, roles = self._context, decisions.encoding, decisions.roles
        cells = self._read(table, context.request_like_train(encoding, roles, self._table))
        with table.blamed():
            roles.require_label(cells.column_names)
            labels = cell_types.cleaned(cells[roles.label], keep=decisions.kept_marks)
            context.report_unlabelled(table, roles.label, labels.null_count, len(cells))
            cells = _labelled_rows(cells, roles.label, np.asarray(labels.is_valid()))
            features = self._preprocessed(encoding, cells)
            rows = _encode(decisions, cells, features)
            unseen = encoding.mostly_unseen(features)
            if unseen:
                context.notes.append(unseen_warning(table.key, unseen))
            if not overlap:
                return rows
            prints = fitting.fingerprints(encoding, rows)
            is_counted = overlap.counted(table.key, prints, cells, context.notes, rows.group)
            return rows if is_counted.all() else rows.take(is_counted)

    def completed(self, dataset: Dataset) -> Dataset:
        return replace(dataset, preprocessor=self._package, gaps=self._gaps)

    def _read(self, table: GivenTable, request: Request) -> pa.Table:
        with located(table.key):
            cells = tables.read(self._context.readable(table), self._context.study.folder, request)
        self._context.record_hash(table, request)
        return cells

    def _take_out(self, is_held: np.ndarray) -> pa.Table:
        """Take those rows out of train, a piece at a time so that it is never there twice."""
        starts = range(0, len(is_held), PIECE_ROWS)
        pieces = [self._table.slice(start, PIECE_ROWS) for start in reversed(starts)]
        del self._table
        kept = []
        held = []
        for start in starts:
            mask = is_held[start : start + PIECE_ROWS]
            kept.append(pieces[-1].filter(~mask))
            held.append(pieces.pop().filter(mask))
        self._table = pa.concat_tables(kept)
        pa.default_memory_pool().release_unused()
        return pa.concat_tables(held)

    def _fit(self, decisions: Decisions, fold: np.ndarray | None) -> tuple[Encoding, Matrix]:
        """Fit the encoding on train, and return it with train's rows."""
        context = self._context
        encoding, features, kinds = self._fit_preprocessor(decisions)
        with context.train.blamed():
            names = [name for name in kinds if self._is_free_text(name, kinds[name], features)]
            texts = fitting.fit_texts(context, decisions, self._table, features, names, fold)
            encoding = fitting.with_features(context, encoding, features, kinds, texts)
            train = _encode(
                replace(decisions, encoding=encoding), self._table, features, fold, texts
            )
        if magnitudes.has_32_bits(context.study.spec):
            encoding = fitting.count_from_origins(context, encoding, train.x)
        gaps = fills.count_gaps(train.x)
        encoding = fills.for_dense(encoding, train.x, train.y, gaps, len(train.y))
        encoding.filled(train.x)
        return encoding, train

    def _fit_preprocessor(
        self, decisions: Decisions
    ) -> tuple[Encoding, pa.Table, dict[str, Cells]]:
        """Fit any preprocessor. Return the encoding, the table of features, and their kinds."""
        context, encoding = self._context, decisions.encoding
        reference, folder = context.data.preprocessor, context.study.folder
        if not reference:
            return encoding, self._table, self._kinds
        inputs = fitting.preprocessor_inputs(context, self._table, self._kinds)
        with located(f"data.preprocessor: {reference}"):
            y = encoding.labels(self._table)
            self._package, features = preprocessing.fit(reference, folder, inputs, self._table, y)
            # The other sets get the packed one, so that they are scored as `predict` will.
            self._preprocessor = preprocessing.load(self._package, True, folder)
            left_out = decisions.findings.left_out
            outputs = [name for name in features.column_names if name not in left_out]
            kinds = fitting.cell_kinds(context, features, outputs)
        encoding = encoding.model_copy(update={"preprocessor": reference, "inputs": inputs})
        return encoding, features, kinds

    def _preprocessed(self, encoding: Encoding, table: pa.Table) -> pa.Table:
        if not self._preprocessor:
            return table
        encoding.require(table, encoding.named_columns)
        with located(f"data.preprocessor: {encoding.preprocessor}"):
            return self._preprocessor.apply(encoding.inputs, table)

    def _is_free_text(self, name: str, kind: Cells, features: pa.Table) -> bool:
        """Say whether a column is declared to be free text, or looks like it."""
        if name in self._context.data.text:
            return True
        may_be_free = kind == "text" and name not in self._context.categorical
        return may_be_free and free_text.is_free(features[name])


def _labelled_rows(table: pa.Table, label: str, is_labelled: np.ndarray) -> pa.Table:
    if not is_labelled.all():
        table = table.filter(is_labelled)
    totals.refuse_totals(table, label)
    return table


def _encode(
    decisions: Decisions,
    table: pa.Table,
    features: pa.Table,
    fold: np.ndarray | None = None,
    texts: dict[str, FittedText] | None = None,
) -> Matrix:
    """Encode a table. `features` is that table, or what the preprocessor made of it.

    Only train has `texts`, which were fitted on it.
    """
    encoding = decisions.encoding
    texts = texts or {}
    rows = Matrix(
        group=decisions.queries(table),
        x=encoding.matrix(features, known={name: text.x for name, text in texts.items()}),
        y=encoding.labels(table),
        weight=decisions.roles.weights(table),
        margin=encoding.margins(table),
        fold=fold,
        by_fold=free_text.fold_features(encoding.features, texts),
    )
    return rows if rows.group is None else by_query(rows)
