"""Which rows a study's model has learnt from, and so must not be scored on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from coord.data import copies, encoded_data
from coord.data.encoding import Encoding
from coord.state import StudyState
from coord.storage import Matrix, Store, sets


def among(rows: Matrix, state: StudyState, store: Store) -> np.ndarray:
    """Return a mask of the encoded rows that are in the study's training data.

    Rows that equal train's no more often than train's own rows equal each other are new ones.
    It raises CoordError if the store does not have that data.
    """
    data = encoded_data.stored(state.training_plan.training, store)
    hasher = Hasher.of(data.encoding, data.train, rows)
    known = np.concatenate([hasher.prints(batch) for batch in _learnt(state, data, store)])
    has_copies = copies.are_among(hasher.comparable(data.train))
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
        places = []
        for place, column in enumerate(encoding.features):
            if column.is_text_score:
                continue
            if encoding.preprocessor and _is_cross_fitted(stored.x[:, place], fresh.x[:, place]):
                continue
            places.append(place)
        return cls(places)

    def comparable(self, rows: Matrix) -> Matrix:
        if self.places is None:
            return rows
        return replace(rows, x=_rounded(rows.x[:, self.places]))

    def prints(self, rows: Matrix) -> np.ndarray:
        return copies.fingerprints(self.comparable(rows))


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
    plan = state.training_plan
    is_held_out_of_train = not state.settings.sources.get("valid")
    names = ["train"]
    if data.train.fold is None and (is_held_out_of_train or plan.refits):
        names.append(next(iter(data.valid)))
    loaded = dict(zip(plan.training.data.digests.values(), data.sets.values(), strict=True))
    for name in names:
        yield from sets.batches(store, plan.training.data, name, lambda _, digest: loaded[digest])
