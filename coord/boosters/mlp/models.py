"""A trained network, and its file: NumPy's zip of named arrays."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from coord.boosters import array_files
from coord.boosters.mlp.portable import FORMAT, WEIGHTS, Arrays, Network
from coord.portable import links
from coord.portable.heads import Head

STATE = "state."  # Starts the name of each array that is only for training to go on from.


@dataclass(frozen=True)
class Fitted:
    """A network at each of its last rounds. The array `rounds` says which those are."""

    arrays: Arrays
    _networks: dict[int, Network] = field(default_factory=dict)  # By their places.

    @property
    def link(self) -> links.Link:
        return cast(links.Link, str(self.arrays["link"]))

    def network(self, rounds: int | None = None) -> Network:
        place = self._place(rounds)
        if place not in self._networks:
            self._networks[place] = Network.from_arrays(self.arrays, place)
        return self._networks[place]

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        raw = self.network(rounds).raw_scores(x)
        return links.applied(self.link, raw if margin is None else raw + margin)

    def save(self, rounds: int | None = None) -> bytes:
        """Return the file. With `rounds`, it has that round alone, and training cannot go on."""
        arrays = dict(self.arrays)
        if rounds is not None:
            place = self._place(rounds)
            for name, array in self.arrays.items():
                if name.startswith(STATE):
                    del arrays[name]
                elif name == "rounds" or name.startswith(WEIGHTS):
                    arrays[name] = array[place : place + 1]
        return array_files.save(arrays)

    def gains(self) -> np.ndarray:
        """Return the variance that each column gives the scores of a sample of train."""
        return self.arrays["gains"]

    def _place(self, rounds: int | None) -> int:
        kept = self.arrays["rounds"].tolist()
        return int(kept.index(min(rounds or kept[-1], kept[-1])))


def load(content: bytes, threads: int = 0) -> Fitted:
    return Fitted(array_files.load(content, FORMAT, "A network"))


def head(fitted: Fitted) -> Head:
    return Head(fitted.link)
