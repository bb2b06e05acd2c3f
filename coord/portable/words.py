"""Free text as a few numbers, each a weighted sum of its words' TF-IDF values."""

import base64
import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

MOST_LETTERS = 20_000  # Of a cell. The rest is not read.
_WORD = re.compile(r"\w+|[^\w\s]")


def terms(text: str) -> list[str]:
    """Its words and signs in lower case, and each pair of neighbours."""
    words = _WORD.findall(text[:MOST_LETTERS].casefold())
    return words + list(map(" ".join, pairwise(words)))


def packed(array: np.ndarray) -> str:
    return base64.b64encode(array.astype("<f2").tobytes()).decode()


class Projection:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        """`stored` is a column's entry under `texts` in model.json."""
        self._places = {term: place for place, term in enumerate(stored["terms"])}
        self.idf, weights = (
            np.frombuffer(base64.b64decode(stored[key]), "<f2").astype(np.float64)
            for key in ("idf", "weights")
        )
        self.weights = weights.reshape(len(self.idf), -1)

    def __call__(self, text: str) -> np.ndarray:
        """The sums, and last the number of letters."""
        counts = Counter(
            place for one in terms(text) if (place := self._places.get(one)) is not None
        )
        places = list(counts)
        values = (1 + np.log(list(counts.values()))) * self.idf[places]
        return np.append(values @ self.weights[places] / (np.sqrt(values @ values) or 1), len(text))
