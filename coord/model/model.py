"""A trained model: an `Ensemble`, with the encoding that turns a user's rows into its input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from coord import boosters
from coord.base import progress
from coord.data.new_rows import Batch, Reader
from coord.data.tables import QUERY
from coord.errors import InputError, quoted
from coord.model import blas, importance
from coord.model.card import Card
from coord.portable import decision, explaining
from coord.portable.ensemble import FEWEST_PIECE_ROWS, Ensemble
from coord.portable.intervals import Intervals
from coord.schema import Config
from coord.schema.spec import Format
from coord.storage import Matrix, matrix

if TYPE_CHECKING:
    import pandas

EXPLAINED_AT_ONCE = 4096  # Rows, between two signs of progress.


class Model:
    """A trained model, from `Study.model` or `coord.load_model`.

    `data` is a DataFrame, the path of a table, a dict of one row's values or a list of those. Its
    columns are matched to train's by name.

    Example:
        >>> model = coord.load_model(study.folder)
        >>> pandas.DataFrame(model.predict_proba("new.csv"), columns=model.classes)
    """

    def __init__(
        self,
        card: Card,
        ensemble: Ensemble[boosters.Fitted],
        preprocessor: bytes | None = None,
        allow_code: bool = False,
        intervals: Intervals | None = None,
    ) -> None:
        self.card = card
        self.ensemble = ensemble
        self.intervals = intervals
        self._reader = Reader(card.encoding, card.written, preprocessor, allow_code)

    @cached_property
    def classes(self) -> np.ndarray | None:
        """The labels, in the order of `predict_proba`'s columns. None if it predicts numbers."""
        label = self.card.encoding.label
        if label.categories is None:
            return None
        if label.cells == "boolean":
            return np.array([name.lower() == "true" for name in label.categories])
        if label.cells != "number":
            return np.array(label.categories, dtype=object)
        try:
            return np.array([int(name) for name in label.categories])
        except ValueError:
            return np.array([float(name) for name in label.categories])

    @property
    def threshold(self) -> float | list[float] | None:
        """The rule that was tuned to choose a row's class, or None.

        For two classes, a row is of the second above this probability. For several, there is a
        number for each, and a row's class is the one whose probability over it is largest.
        """
        return self.card.threshold

    @cached_property
    def cut_ensemble(self) -> Ensemble[boosters.Fitted]:
        """The ensemble without the rounds that do not predict, to package it."""
        members = []
        for member in self.ensemble.members:
            if member.rounds is not None:
                fitted = boosters.load(member.booster, member.fitted.save(member.rounds))
                member = replace(member, fitted=fitted, rounds=None)
            members.append(member)
        return replace(self.ensemble, members=members)

    def predict(self, data: Any, threshold: float | None = None) -> np.ndarray:
        """Return each row's class as train has it, or else its predicted number.

        That is the most probable class, unless there is a `threshold` here or in the model.
        """
        rule = self._decision_rule(threshold)
        scores = self._all_scores(data)
        if self.classes is None:
            return scores
        return np.asarray(self.classes[decision.chosen(scores, rule)])

    def predict_proba(self, data: Any) -> np.ndarray:
        """Return each row's probability of each of `classes`. InputError if there are none."""
        if self.classes is None:
            raise InputError(f"A {self.card.task} model has no probabilities. Use predict().")
        return self._all_scores(data)

    def predict_interval(self, data: Any, level: float = 0.9) -> np.ndarray:
        """Return, for each row, the ends of an interval that holds that share of true values."""
        table = self.predict_table(data, interval=level)
        return np.column_stack([table["lower"], table["upper"]])

    def explain(self, data: Any) -> "pandas.DataFrame":
        """Return the columns `base` and `contribution_<column>`, which add up to the prediction.

        For two classes, that is the second's log-odds. For several, it is the logarithm of the
        predicted class's probability. If `data` is a pandas DataFrame, the result has its index.
        """
        table = self.predict_table(data, explain=True)
        first = table.column_names.index("base")
        reasons = table.select(range(first, table.num_columns)).to_pandas()
        if isinstance(data, type(reasons)):
            reasons.index = data.index
        return reasons

    def importances(self) -> dict[str, float]:
        """Return each feature's share of the gain of all splits, the largest first.

        A member's linear start or network counts by how much it makes the prediction vary.
        """
        return self.card.encoding.importances(self.feature_shares)

    @cached_property
    def feature_shares(self) -> np.ndarray:
        """The shares of `importances`, for every feature and in the encoding's order."""
        return importance.feature_shares(self.ensemble, self.card.encoding.width)

    def encode(self, data: Any) -> np.ndarray:
        """Return the rows as the boosters get them, with a column for each feature."""
        return self.encoded_rows(data).x

    def encoded_rows(self, data: Any, written: Format | None = None) -> Matrix:
        """Encode rows with their margin, and with zeros for labels."""
        pieces = []
        for batch in self._reader.batches(data, written):
            pieces.append(Matrix(batch.x, np.zeros(batch.x.shape[0]), margin=batch.margin))
        return matrix.stacked(pieces)

    def labelled_rows(self, data: Any, roles: Config, written: Format | None = None) -> Matrix:
        """Encode the rows that have a label. `roles` are the study's keys under `data`."""
        queries = roles.get("group", QUERY) if self.card.task == "ranking" else None
        return self._reader.labelled(data, written or Format(), roles.get("weight"), queries)

    def predict_table(self, data: Any, as_spelt: bool = False, **options: Any) -> pa.Table:
        """Return the columns `prediction` and, for classes, `proba_<class>`.

        With `as_spelt`, a predicted label is the text that train has for it. `options` are those
        of `predict_batches`.
        """
        return pa.concat_tables(self.predict_batches(data, as_spelt, **options))

    def predict_batches(
        self,
        data: Any,
        as_spelt: bool = False,
        written: Format | None = None,
        *,
        threshold: float | None = None,
        interval: float | None = None,
        explain: bool = False,
        keep: Sequence[str] = (),
    ) -> Iterator[pa.Table]:
        """Yield what `predict_table` returns in pieces, for a file that is larger than memory.

        `interval` adds `lower` and `upper`, `explain` adds the columns of that method, and `keep`
        names columns of `data` to put first.
        """
        answer = self._answering(as_spelt, threshold, interval, explain)
        for batch in self._reader.batches(data, written, keep):
            columns = answer(batch)
            clashing = [name for name in batch.kept if name in columns]
            if clashing:
                raise InputError(
                    f"keep: the output has a column {quoted(clashing[0])}. Rename yours."
                )
            yield pa.table(batch.kept | columns)

    def predict_dicts(self, data: Any, **options: Any) -> list[dict[str, Any]]:
        """Return the rows of `predict_table` as plain values. For a few, that is quicker."""
        answer, rows = self._answering(False, **options), []
        for batch in self._reader.batches(data):
            columns = answer(batch)
            by_row = zip(*(column.tolist() for column in columns.values()), strict=True)
            rows += [dict(zip(columns, values, strict=True)) for values in by_row]
        return rows

    def _answering(
        self,
        as_spelt: bool,
        threshold: float | None = None,
        interval: float | None = None,
        explain: bool = False,
    ) -> Callable[[Batch], dict[str, Any]]:
        """Check the options, and return the function that gives a batch's columns."""
        intervals = None if interval is None else self.checked_intervals(interval)
        rule = self._decision_rule(threshold)

        def answer(batch: Batch) -> dict[str, Any]:
            scores = self._scores(batch)
            columns = self._prediction_columns(scores, rule, as_spelt)
            if intervals and interval:
                columns["lower"], columns["upper"] = intervals.around(batch.x, scores, interval)
            if explain:
                columns |= self.reasons(batch.x, batch.margin)
            return columns

        return answer

    def raw(self, x: np.ndarray, margin: np.ndarray | None = None) -> np.ndarray:
        """Predict rows that are already encoded, in the shape that the metrics take."""
        if x.shape[0] <= FEWEST_PIECE_ROWS:
            return self.compiled.predict(x, margin)
        with blas.one_thread():  # The ensemble has a thread for each core already.
            return self.compiled.predict(x, margin)

    @cached_property
    def compiled(self) -> Ensemble[Any]:
        """The ensemble with its trees in the engine, which takes no sparse rows."""
        if self.card.encoding.sparse:
            return self.ensemble
        members = [boosters.compiled(member) for member in self.ensemble.members]
        return replace(self.ensemble, members=members)

    def reasons(self, x: np.ndarray, margin: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Return the columns of `explain`, for rows that are already encoded."""
        card = self.card
        card.encoding.check_explainable()
        sources = [*card.encoding.sources, *card.encoding.margin]
        pieces = []
        with progress.step(f"Explaining {len(x):,} rows") as step:
            for start in range(0, max(1, len(x)), EXPLAINED_AT_ONCE):
                step.share = start / max(1, len(x))
                rows = slice(start, start + EXPLAINED_AT_ONCE)
                some = x[rows], None if margin is None else margin[rows], card.threshold
                pieces.append(explaining.by_column(card.task, self._explained, sources, *some))
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    @cached_property
    def _explained(self) -> Ensemble[Any]:
        return replace(self.compiled, members=list(map(boosters.explained, self.compiled.members)))

    def _all_scores(self, data: Any) -> np.ndarray:
        return np.concatenate([self._scores(batch) for batch in self._reader.batches(data)])

    def _scores(self, batch: Batch) -> np.ndarray:
        """Return each row's number, or its probability of each class."""
        is_empty = batch.x.shape[0] == 0
        if self.classes is None:
            return np.empty(0) if is_empty else self.raw(batch.x, batch.margin)
        if is_empty:
            return np.empty((0, len(self.classes)))
        return decision.by_class(self.raw(batch.x, batch.margin))

    def _prediction_columns(
        self, scores: np.ndarray, rule: decision.Threshold, as_spelt: bool
    ) -> dict[str, Any]:
        spellings = self.card.encoding.label.categories
        if self.classes is None or spellings is None:
            return {"prediction": scores}
        labels = pa.array(spellings) if as_spelt else self._labels
        columns = {"prediction": labels.take(decision.chosen(scores, rule))}
        for place, spelling in enumerate(spellings):
            columns[f"proba_{spelling}"] = scores[:, place]
        return columns

    @cached_property
    def _labels(self) -> pa.Array:
        assert self.classes is not None
        return pa.array(self.classes.tolist())

    def _decision_rule(self, threshold: float | None) -> decision.Threshold:
        """Return the caller's threshold if there is one, and otherwise the model's."""
        if threshold is None:
            return self.threshold
        if self.card.task != "binary":
            raise InputError(f"threshold: the task is {self.card.task}, and not binary. Remove it.")
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold: {threshold} is no probability. Give one from 0 to 1.")
        return threshold

    def checked_intervals(self, level: float) -> Intervals:
        """Return its intervals. InputError unless it has some for that level."""
        if self.card.task != "regression":
            raise InputError(
                f"interval: the task is {self.card.task}, and not regression. Remove it."
            )
        if not self.intervals:
            raise InputError(
                "interval: this model has none. A study gets them as it finishes: let it finish, "
                "or go on with it under a higher limit."
            )
        try:
            self.intervals.score_at(level)
        except ValueError as error:
            raise InputError(str(error)) from None
        return self.intervals
