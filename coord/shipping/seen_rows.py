"""Which rows a study's model has learnt from, and so must not be scored on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from coord.data import copies, encoded_data
from coord.data.encoding import Encoding
from coord.data.loading import screening
from coord.state import StudyState
from coord.storage import Matrix, Store
from coord.storage.parts import Batches

SAMPLE_ROWS = 20_000


def among(rows: Matrix, state: StudyState, store: Store) -> np.ndarray:
    """Return a mask of the encoded rows that are in the study's training data.

    Rows that equal train's no more often than train's own rows equal each other are new ones.
    It raises CoordError if the store does not have that data.
    """
    data = encoded_data.stored(state.training_plan.training, store)
    hasher = Hasher.of(data.encoding, data.train, rows)
    known = np.concatenate([hasher.prints(part) for part in _learnt(state, data, store)])
    has_copies = _has_copies(hasher.comparable(data.train))
    return copies.in_train(hasher.prints(rows), np.sort(known), has_copies)


@dataclass(frozen=True)
class Hasher:
    """Hashes rows so that a stored row, and the same row when it is encoded again, agree."""

    places: list[int] | None = None  # The features that can be compared, if not all as they are.

    @classmethod
    def of(cls, encoding: Encoding, stored: Matrix, fresh: Matrix) -> "Hasher":
        """Leave out what train's rows got from other rows' labels, and new rows get otherwise."""
        if not encoding.texts and not encoding.preprocessor:
            return cls()
        aspects = [column.aspect or "" for column in encoding.features]
        places = [place for place, aspect in enumerate(aspects) if not aspect.startswith("score")]
        if encoding.preprocessor:
            places = [at for at in places if not _is_cross_fitted(stored.x[:, at], fresh.x[:, at])]
        return cls(places)

    def comparable(self, rows: Matrix) -> Matrix:
        if self.places is None:
            return rows if rows.is_sparse else replace(rows, x=np.asarray(rows.x, np.float64))
        return replace(rows, x=_rounded(rows.x[:, self.places]))

    def prints(self, rows: Matrix) -> np.ndarray:
        rows = self.comparable(rows)
        return copies.fingerprints(replace(rows, y=np.asarray(rows.y, np.float64)))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Drop the last digits, which depend on the order of a computation."""
    return np.asarray(values.round(9).astype(np.float32).astype(np.float64) + 0.0)


def _is_cross_fitted(stored: np.ndarray, fresh: np.ndarray) -> bool:
    """Say whether a feature has a few values that train's rows lack, as a target encoding does."""
    values = np.unique(_rounded(fresh[~np.isnan(fresh)]))
    is_few = 0 < len(values) <= len(fresh) / 2
    return bool(is_few and np.isin(values, _rounded(stored)).mean() < 0.5)


def _learnt(state: StudyState, data: encoded_data.Dataset, store: Store) -> Iterator[Matrix]:
    """Yield all of the training table, and a given validation set if a refit trained on it."""
    is_of_train = not state.settings.sources.get("valid")
    has_validation = data.train.fold is None and (is_of_train or state.training_plan.refits)
    if data.parts:
        sets = ["train", "valid"] if has_validation else ["train"]
        yield from Batches.of(store, data.parts.folder, sets, 1, data.train)
        return
    yield data.train
    if has_validation:
        yield data.validation


def _has_copies(train: Matrix) -> bool:
    """Say whether train's equal rows are copies, which then do not show how often rows repeat."""
    features = copies.fingerprints(replace(train, y=np.zeros(len(train.y))))
    if train.is_sparse:
        chance = screening.chance_of_equal_rows(train.x)
    else:
        sample = train.x[:: max(1, len(train.y) // SAMPLE_ROWS)]
        shares = (np.unique(cells, return_counts=True)[1] / len(cells) for cells in sample.T)
        chance = float(np.prod([one @ one for one in shares]))
    return copies.are_present(features, chance, train.y[:, None])
