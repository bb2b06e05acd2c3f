"""A job's rows, in the form in which a forest learns from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coord.boosters.forest.ranks import Ranks
from coord.errors import InputError
from coord.schema import Training
from coord.storage import Matrix


@dataclass(frozen=True)
class Examples:
    ranks: Ranks
    x: np.ndarray  # As ranks, like each validation set.
    valid: list[np.ndarray]
    labels: np.ndarray
    weights: np.ndarray | None
    classes: int
    is_multiclass: bool

    @classmethod
    def of(cls, training: Training, sets: list[Matrix]) -> Self:
        train, *valid = sets
        if train.margin is not None:
            raise InputError(
                "a forest cannot start from another model. Set features.network to false, and "
                'features.linear to another value than "start".'
            )
        ranks = Ranks.of(train.x)
        return cls(
            ranks=ranks,
            x=ranks(train.x),
            valid=[ranks(rows.x) for rows in valid],
            labels=train.y.astype(np.intp),
            weights=None if train.weight is None else train.weight.astype(np.float64),
            classes=max(2, training.data.classes),
            is_multiclass=training.task == "multiclass",
        )
