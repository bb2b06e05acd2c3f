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
Spans = Sequence[tuple[int, int]]


def trained_on(train: Matrix, fold: int, ordered: bool, spans: Spans = ()) -> Matrix:
    assert train.fold is not None
    if spans:
        return train.take(slice(*spans[fold]))
    return train.take(train.fold < fold if ordered else train.fold != fold).as_seen_by(fold)


def parts(
    train: Matrix, validation: Matrix, ordered: bool, spans: Spans = ()
) -> list[tuple[Matrix, Matrix]]:
    """What each fold trains on and is scored on. With no folds, the two as they are."""
    if train.fold is None:
        return [(train, validation)]
    scored = (replace(validation.take(part), fold=None) for part in fold_slices(validation))
    return [(trained_on(train, n, ordered, spans), held) for n, held in enumerate(scored)]


def contents(checkpoint: bytes) -> list[bytes]:
    """The booster's own files in a checkpoint: one, or one for each fold."""
    if not checkpoint.startswith(b"PK\x03\x04"):
        return [checkpoint]
    with zipfile.ZipFile(io.BytesIO(checkpoint)) as archive:
        require_format(int(archive.comment), FORMAT, "A checkpoint")
        return [archive.read(name) for name in archive.namelist()]


@dataclass(frozen=True)
class Folded:
    members: Sequence[Fitted]

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        each = (member.predict(x, rounds, margin) for member in self.members)
        return np.asarray(sum(each)) / len(self.members)

    predict_in_bulk = predict

    def save(self, rounds: int | None = None) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.comment = str(FORMAT).encode()
            for fold, member in enumerate(self.members):
                archive.writestr(f"fold-{fold}", member.save(rounds))
        return buffer.getvalue()

    def gains(self) -> np.ndarray:
        return np.asarray(sum(member.gains() for member in self.members)) / len(self.members)


def predict(fitted: Fitted, rows: Matrix, rounds: int | None) -> np.ndarray:
    """A held-out row is predicted only by the model that did not train on it."""
    if not isinstance(fitted, Folded) or rows.fold is None:
        return fitted.predict(rows.x, rounds, rows.margin)
    pairs = zip(fitted.members, map(rows.take, fold_slices(rows)), strict=True)
    return np.concatenate([member.predict(part.x, rounds, part.margin) for member, part in pairs])


@dataclass(frozen=True)
class Lockstep:
    fits: Sequence[Fit]

    @property
    def fitted(self) -> Fitted:
        return Folded([fit.fitted for fit in self.fits])

    def step(self) -> bool:
        return any([fit.step() for fit in self.fits])  # noqa: C419 (Every fold must step.)

    def predict(self) -> list[np.ndarray]:
        validation, *others = zip(*(fit.predict() for fit in self.fits), strict=True)
        return [np.concatenate(validation), *(np.mean(each, axis=0) for each in others)]


def together(fits: Sequence[Fit]) -> Fit:
    return fits[0] if len(fits) == 1 else Lockstep(fits)
