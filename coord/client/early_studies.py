"""Find a study from before fingerprints by its file.

Its keys are compared with the plan in its journal. The file's tables are then encoded with the
study's own stored encoding, and must give the very rows that the plan names by their hashes.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coord.data import cell_types, preprocessing, splitting, tables
from coord.data.encoding import Encoding
from coord.data.readers.request import Request
from coord.data.roles import Roles, by_query
from coord.errors import CoordError
from coord.planning.resolve import Resolved
from coord.schema import Config, Data, Plan, StudyFile, TrainingPlan, space_rules
from coord.schema.events import Submitted
from coord.storage import Matrix, Store
from coord.upgrade import early_studies

log = logging.getLogger(__name__)


def find(resolved: Resolved, candidates: Iterable[Submitted], store: Store) -> Submitted | None:
    """Return the first of those studies that the same keys and the same tables gave."""
    if resolved.plan.code or not isinstance(resolved.plan, TrainingPlan):
        return None
    for submitted in candidates:
        plan = submitted.plan
        if not isinstance(plan, TrainingPlan) or not _has_keys(submitted, resolved):
            continue
        try:
            if _has_start(plan, resolved.study) and _has_rows(plan, resolved.study, store):
                return submitted
        except CoordError as error:
            log.debug("%s is not study %s: %s", resolved.where, plan.signature(), error)
    return None


def _has_keys(submitted: Submitted, resolved: Resolved) -> bool:
    plan = _as_json(submitted.plan)
    spec = resolved.written
    assert spec.data
    return (
        early_studies.is_early_plan(plan)
        and early_studies.has_data_keys(
            submitted.settings.sources, spec.data.model_dump(exclude_defaults=True)
        )
        and early_studies.has_keys(
            plan, spec.model_dump(mode="json", exclude_unset=True), _as_json(resolved.plan)
        )
    )


def _as_json(plan: Plan) -> Config:
    return plan.model_dump(mode="json", exclude_defaults=True)


def _has_start(plan: TrainingPlan, study: StudyFile) -> bool:
    """Say whether the file's own first configurations are the plan's, once they are completed."""
    written = study.spec.search.start
    if isinstance(written, str):  # It names a study, and so does the plan's `start_from`.
        return True
    fill = next(filter(None, plan.portfolio), {}) if plan.paced else {}
    start = [space_rules.completed(values, plan.space, plan.forbid, fill) for values in written]
    return start == plan.start


def _has_rows(plan: TrainingPlan, study: StudyFile, store: Store) -> bool:
    stored, data = plan.training.data, study.spec.data
    assert data
    content = store.read(stored.encoding_key)
    if not early_studies.is_early_encoding(content):
        return False
    encoder = _Encoder(study, data, Encoding.model_validate_json(content), plan)
    if not encoder.has_same_columns():
        return False
    digests = {name: rows.digest() for name, rows in encoder.sets().items()}
    if list(digests.items()) != list(stored.digests.items()):
        return False
    if not encoder.package:
        return True
    return preprocessing.digest(encoder.package, stored.train) == stored.preprocessor


class _Encoder:
    """Splits and encodes a file's tables as an early study's were: every row, just as it comes."""

    def __init__(
        self, study: StudyFile, data: Data, encoding: Encoding, plan: TrainingPlan
    ) -> None:
        self._study = study
        self._data = data
        self._encoding = encoding
        self._plan = plan
        request = Request(
            given=data.format,
            label=data.label,
            untouched={*data.drop, *data.categorical, data.group or ""} - {*data.times},
            missing=encoding.missing,
            missing_in=encoding.missing_in,
            typed=True,
        )
        table = self._read(data.train, request)
        self._format = data.format.model_copy(update=request.found)
        self._roles = Roles.of(data, table, request)
        self._table = self._labelled(table)
        self.package: bytes | None = None  # Of the preprocessor, once `sets` has fitted it.

    def has_same_columns(self) -> bool:
        """Say whether the table has just the encoding's columns, which would ignore any other."""
        encoded = self._encoding.inputs or self._encoding.features
        names = [column.name for column in encoded if not column.part]
        return names == self._roles.features and self._roles.label == self._encoding.label.name

    def sets(self) -> dict[str, Matrix]:
        """Return the rows of each set, in the order of `DataPlan.digests`."""
        data, table, seed = self._data, self._table, self._plan.search.seed
        rows = self._rows_to_split()
        if data.folds:
            fold = splitting.folds(rows, data.folds, seed).astype(np.float64)
            train = self._train(table, fold)
            sets = {"train": train, "folds" if data.valid else "valid": _by_fold(train)}
        elif data.valid:
            sets = {"train": self._train(table)}
        else:
            is_held = splitting.held_out(replace(rows, share=early_studies.HOLDOUT_SHARE), seed)
            sets = {"train": self._train(table.filter(~is_held))}
            sets["valid"] = self._other(table.filter(is_held))
        for name, source in data.valid.items():
            sets[name] = self._other(self._read_other(source))
        if data.test:
            sets["test"] = self._other(self._read_other(data.test))
        return sets

    def _rows_to_split(self) -> splitting.Rows:
        classes = np.zeros(len(self._table))
        if self._encoding.label.categories is not None:
            classes = self._encoding.labels(self._table)
        groups = self._roles.groups(self._table)
        return splitting.Rows(classes, groups, self._roles.times(self._table))

    def _train(self, table: pa.Table, fold: np.ndarray | None = None) -> Matrix:
        encoding, features = self._encoding, table
        if encoding.preprocessor:
            labels = encoding.labels(table)
            self.package, features = preprocessing.fit(
                encoding.preprocessor, self._study.folder, encoding.inputs, table, labels
            )
        rows = self._encoded(table, features, fold)
        _refuse_new_categories(encoding, features, rows)
        return rows

    def _other(self, table: pa.Table) -> Matrix:
        features = table
        if self.package:
            preprocessor = preprocessing.load(self.package, True, self._study.folder)
            features = preprocessor.apply(self._encoding.inputs, table)
        return self._encoded(table, features)

    def _encoded(
        self, table: pa.Table, features: pa.Table, fold: np.ndarray | None = None
    ) -> Matrix:
        rows = Matrix(
            x=self._encoding.matrix(features),
            y=self._encoding.labels(table),
            weight=self._roles.weights(table),
            margin=self._encoding.margins(table),
            fold=fold,
        )
        queries = self._roles.groups(table)
        if queries is None or self._plan.training.task != "ranking":
            return rows
        return by_query(replace(rows, group=queries.astype(np.float64)))

    def _read_other(self, source: str) -> pa.Table:
        label = self._encoding.label
        request = self._encoding.request(given=self._data.format, learnt=self._format)
        request.kinds = self._roles.kinds(None) | (request.kinds or {}) | {label.name: label.cells}
        return self._labelled(self._read(source, request))

    def _read(self, source: str, request: Request) -> pa.Table:
        return tables.read(self._study.frames.get(source, source), self._study.folder, request)

    def _labelled(self, table: pa.Table) -> pa.Table:
        label = self._encoding.label
        self._encoding.require(table, [label.name])
        cells = cell_types.cleaned(table[label.name], keep=label.categories or ())
        return table.filter(cells.is_valid())


def _by_fold(train: Matrix) -> Matrix:
    """Return the rows that folds hold out, each fold's together."""
    assert train.fold is not None
    order = np.argsort(train.fold, kind="stable")
    return train.take(order[train.fold[order] >= 0])


def _refuse_new_categories(encoding: Encoding, features: pa.Table, train: Matrix) -> None:
    """Raise if train has a category that the encoding lacks, which would pass for a gap."""
    for index, column in enumerate(encoding.features):
        if column.categories is None:
            continue
        if np.isnan(train.x[:, index]).sum() > cell_types.gaps(features[column.name]):
            raise CoordError(f"column {column.name} has a new category.")
