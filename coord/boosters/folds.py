"""One model for each fold, trained round by round together and stored as one checkpoint."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coord.boosters.protocol import Fit, Fitted
from coord.metrics.scoring import fold_slices
from coord.schema import require_format
from coord.storage import Matrix

FORMAT = 1
_ZIP_START = b"PK\x03\x04"
_ENTRY_PREFIX = "fold-"

Spans = Sequence[tuple[int, int]]  # For each fold, the run of train's rows that it trains on.


def trained_on(train: Matrix, fold: int, ordered: bool, spans: Spans = ()) -> Matrix:
    """Return the rows that a fold trains on. `ordered` folds train only on earlier ones."""
    assert train.fold is not None
    if spans:
        return train.take(slice(*spans[fold]))
    is_trained_on = train.fold < fold if ordered else train.fold != fold
    return train.take(is_trained_on).as_seen_by(fold)


def parts(
    train: Matrix, validation: Matrix, ordered: bool, spans: Spans = ()
) -> list[tuple[Matrix, Matrix]]:
    """Return the rows that each fold trains on and is scored on. With no folds, it is one pair."""
    if train.fold is None:
        return [(train, validation)]
    pairs = []
    for fold, places in enumerate(fold_slices(validation)):
        held_out = replace(validation.take(places), fold=None)
        pairs.append((trained_on(train, fold, ordered, spans), held_out))
    return pairs


def contents(checkpoint: bytes) -> list[bytes]:
    """Return the kind's own files in a checkpoint: one, or one for each fold."""
    if not checkpoint.startswith(_ZIP_START):
        return [checkpoint]
    with zipfile.ZipFile(io.BytesIO(checkpoint)) as archive:
        names = archive.namelist()
        if not any(name.startswith(_ENTRY_PREFIX) for name in names):
            return [checkpoint]  # A kind's own file may be a zip too, as NumPy's arrays are.
        require_format(int(archive.comment), FORMAT, "A checkpoint")
        return [archive.read(name) for name in names]


@dataclass(frozen=True)
class Folded:
    """The folds' trained models as one `Fitted`, which predicts their mean."""

    members: Sequence[Fitted]

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        total = sum(member.predict(x, rounds, margin) for member in self.members)
        return np.asarray(total) / len(self.members)

    def save(self, rounds: int | None = None) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.comment = str(FORMAT).encode()
            for fold, member in enumerate(self.members):
                archive.writestr(f"{_ENTRY_PREFIX}{fold}", member.save(rounds))
        return buffer.getvalue()

    def gains(self) -> np.ndarray:
        total = sum(member.gains() for member in self.members)
        return np.asarray(total) / len(self.members)


def predict(fitted: Fitted, rows: Matrix, rounds: int | None) -> np.ndarray:
    """Predict rows. One that a fold held out is predicted by that fold's model alone."""
    if not isinstance(fitted, Folded) or rows.fold is None:
        return fitted.predict(rows.x, rounds, rows.margin)
    predictions = []
    for member, places in zip(fitted.members, fold_slices(rows), strict=True):
        held_out = rows.take(places)
        predictions.append(member.predict(held_out.x, rounds, held_out.margin))
    return np.concatenate(predictions)


@dataclass(frozen=True)
class Lockstep:
    """The folds' models in training, as one `Fit`."""

    fits: Sequence[Fit]

    @property
    def fitted(self) -> Fitted:
        return Folded([fit.fitted for fit in self.fits])

    def step(self) -> bool:
        have_learnt = [fit.step() for fit in self.fits]  # A list, since every fold must step.
        return any(have_learnt)

    def predict(self) -> list[np.ndarray]:
        """Join the folds' held-out predictions, and average those for any other set."""
        by_fold = [fit.predict() for fit in self.fits]
        held_out, *other_sets = zip(*by_fold, strict=True)
        means = [np.mean(predictions, axis=0) for predictions in other_sets]
        return [np.concatenate(held_out), *means]


def together(fits: Sequence[Fit]) -> Fit:
    """Return one fit that trains all of these."""
    return fits[0] if len(fits) == 1 else Lockstep(fits)
