"""Hold a package to `Model.predict` before it is written."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coord.data import new_rows
from coord.errors import CoordError, InputError, quoted
from coord.model import Model
from coord.outputs.packages import samples
from coord.outputs.packages.samples import Columns
from coord.portable import decision

TOLERANCE = 1e-5  # Of a probability, or of the largest prediction.


class Answer(NamedTuple):
    predictions: np.ndarray
    scores: np.ndarray  # The probabilities if there are classes, or else the predictions again.


Predict = Callable[[Columns], Answer]  # It raises ValueError for rows that the package refuses.


def check(model: Model, predict: Predict, columns: Columns, format: str) -> None:
    """Raise CoordError unless the two agree on those rows, and on awkward cells that both take."""
    new_rows.log.disabled = True  # It would warn of the awkward rows.
    try:
        problem = _problem(model, predict, columns)
    finally:
        new_rows.log.disabled = False
    if problem:
        raise CoordError(
            f"The {format} package {problem}, so it was not written. Use another format."
        )


def _problem(model: Model, predict: Predict, columns: Columns) -> str | None:
    expected = _scores(model, columns)
    try:
        answer = predict(columns)
    except ValueError as error:
        return f"refuses rows that `predict` takes ({error})"
    scale = float(np.abs(expected).max() or 1)
    worst = float(np.abs(answer.scores - expected).max() / scale)
    if np.isnan(worst) or worst > TOLERANCE:
        return f"is off from `predict` by {worst:.2g}"
    if model.classes is not None:
        labels = model.classes[decision.chosen(answer.scores, model.threshold)]
        if (answer.predictions != labels).any():
            return "chooses other classes than `predict` does"
    return _problem_with_awkward_cells(model, predict, columns, scale)


def _problem_with_awkward_cells(
    model: Model, predict: Predict, columns: Columns, scale: float
) -> str | None:
    for name, cell, rows in samples.awkward(model.card.encoding, columns):
        try:
            expected = _scores(model, rows)
            scores = predict(rows).scores
        except (InputError, ValueError):
            continue
        if not np.allclose(scores, expected, TOLERANCE, TOLERANCE * scale, equal_nan=True):
            return f"is off from `predict` where {quoted(name)} holds {cell!r}"
    return None


def _scores(model: Model, columns: Columns) -> np.ndarray:
    table = samples.as_table(columns)
    return model.predict(table) if model.classes is None else model.predict_proba(table)
