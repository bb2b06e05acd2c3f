"""Free text as a few numbers, each a weighted sum of its words' TF-IDF values."""

import base64
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

MOST_LETTERS = 20_000  # Of a cell. The rest is not read.
_WORD = re.compile(r"\w+|[^\w\s]")
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, which put no spaces between words.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_JOINERS = "\u200c\u200d"  # Persian and the scripts of India have them inside words.
_MAY_BE_MARKS = range(0x300, 0x20000)
_HALF = "<f2"  # Weights are stored in 16 bits.


def terms(text: str) -> list[str]:
    """Return the terms of a model without `whole_words`, which ends a word at a vowel sign."""
    return _with_pairs(_WORD.findall(text[:MOST_LETTERS].casefold()))


def whole_terms(text: str) -> list[str]:
    """Return its words and signs in lower case, and each pair of neighbours.

    In a script without spaces each letter counts as a word, so the pairs find the real ones.
    """
    text = text[:MOST_LETTERS]
    if text.isascii():
        return terms(text)
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _with_pairs(_whole_word().findall(folded))


@cache
def _whole_word() -> re.Pattern[str]:
    """Return a pattern for a word with its combining marks, which Python's `\\w` lacks.

    They are most vowels in Hindi or Tamil.
    """
    signs = map(chr, _MAY_BE_MARKS)
    marks = "".join(sign for sign in signs if unicodedata.category(sign).startswith("M"))
    letter = rf"[^\W{UNSPACED}]"
    mark = f"[{marks}{_JOINERS}]"
    return re.compile(rf"{letter}(?:{letter}|{mark})*|\S{mark}*")


def _with_pairs(words: list[str]) -> list[str]:
    return words + list(map(" ".join, pairwise(words)))


def packed(array: np.ndarray) -> str:
    return base64.b64encode(array.astype(_HALF).tobytes()).decode()


def _unpacked(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), _HALF).astype(np.float64)


class Projection:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        """`stored` is a column's entry under `texts` in model.json."""
        self._terms = whole_terms if stored.get("whole_words") else terms
        self._places = {term: place for place, term in enumerate(stored["terms"])}
        self.idf = _unpacked(stored["idf"])
        self.weights = _unpacked(stored["weights"]).reshape(len(self.idf), -1)

    def __call__(self, text: str) -> np.ndarray:
        """Return the text's weighted sums, and last its number of letters."""
        counts = Counter(self._places[term] for term in self._terms(text) if term in self._places)
        places = list(counts)
        tf_idf = (1 + np.log(list(counts.values()))) * self.idf[places]
        norm = np.sqrt(tf_idf @ tf_idf) or 1
        return np.append(tf_idf @ self.weights[places] / norm, len(text))
