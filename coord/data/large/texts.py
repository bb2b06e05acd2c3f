"""Fit a large table's free text on some of train's rows.

Those rows get scores that do not know their own labels. They are left on the desk for each piece.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa

from coord.data import free_text
from coord.data.free_text import FittedText
from coord.data.large import inspecting
from coord.data.large.passes import Passes
from coord.data.large.pieces import Pieces
from coord.data.loading.context import Context
from coord.data.loading.fitting import fit_texts
from coord.data.loading.source import Decisions

MOST_ROWS = 100_000
_STEP = "text-features"
_ROWS = "rows"


def fit(
    context: Context,
    passes: Passes,
    train: Pieces,
    decisions: Decisions,
    names: list[str],
    is_trained: np.ndarray,
) -> dict[str, FittedText]:
    """Fit those columns. `is_trained` marks the table's rows that are not held out."""
    if not names:
        return {}
    trained = np.flatnonzero(is_trained)
    rng = np.random.default_rng(context.seed)
    places = np.sort(rng.choice(trained, min(len(trained), MOST_ROWS), replace=False))
    roles = decisions.roles
    columns = list(dict.fromkeys([*names, roles.label, *roles.splitting_columns]))
    table = inspecting.sample(passes, train, columns, places, "text", "Reading the free text")
    texts = fit_texts(context, decisions, table, table, names, fold=None)
    for piece, (start, end) in enumerate(pairwise(train.starts)):
        own = slice(*np.searchsorted(places, [start, end]))
        answer = {str(n): pa.array(text.x[own].ravel()) for n, text in enumerate(texts.values())}
        train.desk.put(_STEP, piece, answer | {_ROWS: pa.array(places[own])})
    return texts


def known_features(
    train: Pieces,
    piece: int,
    texts: Mapping[str, free_text.Text],
    table: pa.Table,
    rows: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return each text's features for a batch of train, whose places in the table are `rows`."""
    if not texts:
        return {}
    answer = train.desk.get(_STEP, piece)
    _, in_batch, in_answer = np.intersect1d(rows, answer[_ROWS], return_indices=True)
    features = {}
    for number, (name, text) in enumerate(texts.items()):
        features[name] = text.encode(table[name])
        as_fitted = np.asarray(answer[str(number)]).reshape(-1, len(text.titles))
        features[name][in_batch] = as_fitted[in_answer]
    return features
