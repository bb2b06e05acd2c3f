"""Turn a column of free text into features: its topics, a linear model's scores and its length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from coord.data import cell_types, stacking, vocabulary
from coord.data.columns import Column
from coord.portable import words
from coord.schema import Record
from coord.storage import matrix
from coord.upgrade import encodings

# Text is free if it has so many distinct cells, in so large a share of its rows, with such words.
FEWEST_VALUES = 50
LEAST_DISTINCT = 0.3
FEWEST_WORDS = 3
CELLS_LOOKED_AT = 2000
TOPICS = 24


class Text(Record):
    terms: list[str]
    idf: str  # This and the next are 16-bit floats, in base 64.
    weights: str  # A row for each term, and a column for each topic and then for each score.
    topics: int
    # Without it, a vowel sign ends a word.
    whole_words: bool = Field(exclude_if=lambda whole_words: not whole_words)

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, raw: Any) -> Any:
        return encodings.upgraded_text(raw) if isinstance(raw, dict) else raw

    @cached_property
    def _projection(self) -> words.Projection:
        return words.Projection(vars(self))

    @property
    def titles(self) -> list[str]:
        """What each of its features is."""
        scores = self._projection.weights.shape[1] - self.topics
        topic_titles = [f"topic {number + 1}" for number in range(self.topics)]
        score_titles = [f"score {number + 1}" for number in range(scores)]
        return [*topic_titles, *score_titles, "length"]

    def encode(self, array: pa.ChunkedArray) -> np.ndarray:
        cells = _as_strings(array)
        width = len(self.titles)
        by_cell: dict[str | None, Any] = {None: np.full(width, np.nan)}
        for cell in cells:
            if cell is not None and cell not in by_cell:
                by_cell[cell] = self._projection(cell)
        return np.array([by_cell[cell] for cell in cells]).reshape(len(cells), width)


@dataclass(frozen=True)
class FittedText:
    text: Text
    x: np.ndarray  # The features of the rows that it was fitted on.
    by_fold: np.ndarray | None  # Their scores by row, score and the fold that trains on them.


def is_free(array: pa.ChunkedArray) -> bool:
    """Say whether the cells seldom repeat, and have several words."""
    cells = cell_types.cleaned(array).drop_null()
    values = pc.unique(cells)
    if len(values) < max(FEWEST_VALUES, LEAST_DISTINCT * len(cells)):
        return False
    values = values[:CELLS_LOOKED_AT]
    spaces = pc.count_substring_regex(values, r"\s+\PL*\pL")
    # In a script without spaces, about three letters make a word.
    unspaced_words = pc.count_substring_regex(values, f"[{words.UNSPACED}]{{3}}")
    mean_words = 1 + pc.mean(pc.add(spaces, unspaced_words)).as_py()
    return bool(mean_words >= FEWEST_WORDS)


def fit(
    array: pa.ChunkedArray, y: np.ndarray, classes: int, parting: stacking.Parting
) -> FittedText | None:
    """Fit a column's features. Return None if hardly a word repeats."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    cells = _as_strings(array)
    texts = [cell or "" for cell in cells]
    counted = vocabulary.counted(texts, parting.units)
    if counted is None:
        return None
    terms, counts = counted
    weigher = TfidfTransformer(sublinear_tf=True).fit(counts)
    weigher.idf_ = _as_stored(weigher.idf_)
    tfidf = weigher.transform(counts)
    _, _, components = randomized_svd(tfidf, min(TOPICS, *tfidf.shape), n_iter=2, random_state=0)
    topics = components.T
    scores = stacking.fit(tfidf, y, classes, parting)
    text = Text(
        terms=terms,
        idf=words.packed(weigher.idf_),
        weights=words.packed(np.hstack([topics, scores.weights])),
        topics=topics.shape[1],
        whole_words=True,
    )
    x = np.column_stack([tfidf @ _as_stored(topics), scores.by_row, list(map(len, texts))])
    is_missing = np.array([cell is None for cell in cells])
    x[is_missing] = np.nan
    if scores.by_fold is not None:
        scores.by_fold[is_missing] = np.nan
    return FittedText(text, x, scores.by_fold)


def fold_features(features: Sequence[Column], texts: Mapping[str, FittedText]) -> np.ndarray | None:
    """Gather the texts' scores for `Matrix.by_fold`. `features` are those of the encoding."""
    by_feature = {}
    for name, fitted in texts.items():
        if fitted.by_fold is None:
            continue
        places = [i for i, column in enumerate(features) if column.name == name]
        score_places = places[fitted.text.topics : -1]
        for score, place in enumerate(score_places):
            by_feature[place] = fitted.by_fold[:, score]
    return matrix.by_fold(by_feature) if by_feature else None


def _as_strings(array: pa.ChunkedArray) -> list[str | None]:
    return list(cell_types.cleaned(array).cast(pa.string()).to_pylist())


def _as_stored(array: np.ndarray) -> np.ndarray:
    """Round to the 16 bits that a `Text` keeps, so that train is encoded as new rows will be."""
    return array.astype(np.float16).astype(np.float64)
