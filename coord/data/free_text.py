"""Turn a column of free text into features: its topics, a linear model's scores and its length."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns
from coord.portable import words
from coord.schema import Record
from coord.schema.record import if_set

FEWEST_VALUES, LEAST_DISTINCT, FEWEST_WORDS = 50, 0.3, 3
MOST_TERMS, TOPICS, MOST_SCORES = 20_000, 24, 12
PENALTY, INNER_FOLDS = 1.5, 5

Part = tuple[np.ndarray, np.ndarray]  # Masks: the rows to fit on, and those to score.


class Text(Record):
    terms: list[str]
    idf: str  # This and the next are 16-bit floats, in base 64.
    weights: str  # A row for each term, and a column for each topic and then for each score.
    topics: int
    whole_words: bool = if_set(False)  # Without it, a vowel sign ends a word.

    @cached_property
    def _projection(self) -> words.Projection:
        return words.Projection(vars(self))

    @property
    def titles(self) -> list[str]:
        scores = self._projection.weights.shape[1] - self.topics
        each = (("topic", self.topics), ("score", scores))
        return [*(f"{kind} {at + 1}" for kind, count in each for at in range(count)), "length"]

    def encode(self, array: pa.ChunkedArray) -> np.ndarray:
        cells, gap = _cells(array), np.full(len(self.titles), np.nan)
        known = {cell: self._projection(cell) for cell in set(cells) if cell is not None}
        return np.array([known.get(cell, gap) for cell in cells]).reshape(len(cells), len(gap))  # type: ignore[arg-type]


def _cells(array: pa.ChunkedArray) -> list[str | None]:
    found: list[str | None] = columns.cleaned(array).cast(pa.string()).to_pylist()
    return found


def is_free(array: pa.ChunkedArray) -> bool:
    """Its cells seldom repeat, and have several words."""
    cells = columns.cleaned(array).drop_null()
    if len(values := pc.unique(cells)) < max(FEWEST_VALUES, LEAST_DISTINCT * len(cells)):
        return False
    spaces = pc.count_substring_regex(values[:2000], r"\s+\PL*\pL")
    # In a script without spaces, about three letters make a word.
    unspaced = pc.count_substring_regex(values[:2000], f"[{words.UNSPACED}]{{3}}")
    return bool(pc.mean(pc.add(spaces, unspaced)).as_py() + 1 >= FEWEST_WORDS)


def parts(fold: np.ndarray | None, is_ordered: bool, units: np.ndarray) -> Iterator[Part]:
    """A row's score must not know its label. Rows of one of the `units` stay together."""
    fold = np.full(len(units), -1) if fold is None else fold
    inner = np.random.default_rng(0).permutation(units.max() + 1)[units] % INNER_FOLDS
    for number in range(INNER_FOLDS if fold.min() < 0 else 0):
        yield (fold < 0) & (inner != number), (fold < 0) & (inner == number)
    for number in range(int(fold.max()) + 1):
        yield fold < number if is_ordered else fold != number, fold == number


def fit(
    array: pa.ChunkedArray, y: np.ndarray, classes: int, apart: list[Part]
) -> tuple[Text, np.ndarray] | None:
    """With the features of these rows. None if hardly a word repeats."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    cells = _cells(array)
    counter = TfidfVectorizer(
        analyzer=words.whole_terms, min_df=2, max_features=MOST_TERMS, sublinear_tf=True
    )
    try:
        tfidf = counter.fit_transform(cell or "" for cell in cells)
    except ValueError:
        return None
    targets = _targets(y, classes)
    topics = randomized_svd(tfidf, min(TOPICS, *tfidf.shape), n_iter=2, random_state=0)[2].T
    text = Text(
        terms=counter.get_feature_names_out().tolist(),
        idf=words.packed(counter.idf_),
        weights=words.packed(np.hstack([topics, _ridge(tfidf, targets)])),
        topics=topics.shape[1],
        whole_words=True,
    )
    x = text.encode(array)
    unseen = np.zeros_like(targets)
    for fitted, scored in apart:
        if fitted.any():
            unseen[scored] = tfidf[scored] @ _ridge(tfidf[fitted], targets[fitted])
    x[:, text.topics : -1] = np.where(np.isnan(x[:, -1:]), np.nan, unseen)
    return text, x


def _targets(y: np.ndarray, classes: int) -> np.ndarray:
    """With a deviation of 1. Ranks stand for numbers, so that a few large ones do not decide."""
    if classes > 2:
        commonest = np.argsort(-np.bincount(y.astype(np.intp)), kind="stable")[:MOST_SCORES]
        found = (y[:, None] == commonest).astype(np.float64)
    else:
        found = np.searchsorted(ordered := np.sort(y), y, "left")[:, None] * 1.0
        found += np.searchsorted(ordered, y, "right")[:, None]
    return np.asarray(found / np.maximum(found.std(axis=0), 1e-9))


def _ridge(tfidf: Any, targets: np.ndarray) -> np.ndarray:
    from scipy.sparse.linalg import lsqr

    each = (
        lsqr(tfidf, one - one.mean(), PENALTY**0.5, 1e-4, 1e-4, iter_lim=40) for one in targets.T
    )
    return np.column_stack([found[0] for found in each])
