"""Turn a column of free text into features: its topics, a linear model's scores and its length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns, stacking, vocabulary
from coord.portable import words
from coord.schema import Record
from coord.schema.record import if_set
from coord.storage import matrix

FEWEST_VALUES, LEAST_DISTINCT, FEWEST_WORDS = 50, 0.3, 3
TOPICS = 24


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


@dataclass(frozen=True)
class FittedText:
    text: Text
    x: np.ndarray  # The features of the rows that it was fitted on.
    by_fold: np.ndarray | None  # Their scores by row, score and the fold that trains on them.


def fit(
    array: pa.ChunkedArray, y: np.ndarray, classes: int, parting: stacking.Parting
) -> FittedText | None:
    """Fit a column's features. Return None if hardly a word repeats."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    cells = _cells(array)
    counted = vocabulary.counted([cell or "" for cell in cells], parting.units)
    if counted is None:
        return None
    terms, counts = counted
    weigher = TfidfTransformer(sublinear_tf=True).fit(counts)
    weigher.idf_ = _as_stored(weigher.idf_)
    tfidf = weigher.transform(counts)
    topics = randomized_svd(tfidf, min(TOPICS, *tfidf.shape), n_iter=2, random_state=0)[2].T
    scores = stacking.fit(tfidf, y, classes, parting)
    text = Text(
        terms=terms,
        idf=words.packed(weigher.idf_),
        weights=words.packed(np.hstack([topics, scores.weights])),
        topics=topics.shape[1],
        whole_words=True,
    )
    lengths = [len(cell or "") for cell in cells]
    x = np.column_stack([tfidf @ _as_stored(topics), scores.own, lengths])
    is_missing = np.array([cell is None for cell in cells])
    x[is_missing] = np.nan
    if scores.by_fold is not None:
        scores.by_fold[is_missing] = np.nan
    return FittedText(text, x, scores.by_fold)


def fold_features(
    features: Sequence[columns.Column], texts: Mapping[str, FittedText]
) -> np.ndarray | None:
    """Gather the texts' scores for `Matrix.by_fold`. `features` are those of the encoding."""
    found: dict[int, np.ndarray] = {}
    for name, fitted in texts.items():
        if fitted.by_fold is None:
            continue
        places = [place for place, one in enumerate(features) if one.name == name]
        scores = places[fitted.text.topics : -1]
        found |= dict(zip(scores, fitted.by_fold.transpose(1, 0, 2), strict=True))
    return matrix.by_fold(found) if found else None


def _as_stored(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float16).astype(np.float64)
