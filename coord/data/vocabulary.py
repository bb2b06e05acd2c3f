"""The terms that a model of free text keeps. A package lists them, so none may identify a row."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.portable import words

MOST_TERMS = 20_000
FEWEST_OWNERS = 5  # A term that fewer rows or groups have is kept only if it is an ordinary word.
FEWEST_GROUPS = 50  # So few groups are shops or regions, and not people.

_ADDRESS_OR_LONG_NUMBER = r"\S+@\S+\.\S+|\d(?:[\s().-]{0,2}\d){6,}"
# With a capital, a letter that has no case, a digit, or a sign of a handle or a link.
_MAYBE_A_NAME = r"\S*[\p{Lu}\p{Lo}\pN@/_]\S*"
_HIDDEN = " \ufffd "


def counted(cells: list[str], units: np.ndarray) -> tuple[list[str], Any] | None:
    """Return the terms to keep, and a sparse matrix of each cell's counts. None if there are none.

    `units` numbers each row's group, or else the row.
    """
    from scipy.sparse import vstack
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer=words.whole_terms, min_df=2)
    try:
        counts = counter.fit_transform(cells)
    except ValueError:  # No term repeats.
        return None
    # A term's owners are counted as if addresses and long numbers were not in the text.
    written = pa.array(cells, pa.large_string())
    public = pc.replace_substring_regex(written, _ADDRESS_OR_LONG_NUMBER, _HIDDEN)
    is_changed = pc.not_equal(public, written).to_numpy(zero_copy_only=False)
    changed = counter.transform(public.filter(is_changed).to_pylist())
    public_counts = vstack([counts[~is_changed], changed])
    public_units = np.concatenate([units[~is_changed], units[is_changed]])
    is_common = _owners(public_counts, public_units) >= FEWEST_OWNERS
    is_ordinary = counter.transform(_ordinary_words(public)).getnnz(axis=0) > 0
    allowed = np.flatnonzero(is_common | is_ordinary)
    if not len(allowed):
        return None
    totals = np.asarray(counts.sum(axis=0))[0, allowed]
    kept = np.sort(allowed[np.argsort(-totals, kind="stable")[:MOST_TERMS]])
    return counter.get_feature_names_out()[kept].tolist(), counts[:, kept]


def _owners(counts: Any, units: np.ndarray) -> np.ndarray:
    """Count, for each term, the units that have it."""
    from scipy.sparse import csr_matrix

    rows = np.arange(len(units))
    if units.max() + 1 < FEWEST_GROUPS:
        units = rows
    membership = csr_matrix((np.ones(len(rows)), (units, rows)))
    return np.asarray((membership @ counts).getnnz(axis=0))


def _ordinary_words(cells: pa.Array) -> list[str]:
    """Keep the words in lower case. They say nothing where the writer uses no capitals at all."""
    with_capitals = cells.filter(pc.match_substring_regex(cells, r"\p{Lu}"))
    return list(pc.replace_substring_regex(with_capitals, _MAYBE_A_NAME, _HIDDEN).to_pylist())
