"""What runs in each of a team's actors: it makes the calls that the job's slot sends."""

import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Client
from typing import Any

import numpy as np
from xgboost_ray.session import get_actor_rank

from coord.boosters import Model
from coord.schema import BoosterName, Config
from workers.engines import fits


@dataclass(frozen=True)
class Work:
    """Connects to the slot, and answers it until it hangs up."""

    address: tuple[str, int]
    key: bytes

    def __call__(self, connection_params: Config) -> None:
        fits.forget_bins()  # An actor that replaces a lost one has none, and all must bin together.
        trainer = Trainer(get_actor_rank(), connection_params)
        with suppress(EOFError, OSError), Client(self.address, authkey=self.key) as slot:
            slot.send(trainer.rank)
            while True:
                method, arguments = slot.recv()
                try:
                    answer = getattr(trainer, method)(*arguments)
                except Exception as error:
                    answer = error
                slot.send(answer)


class Trainer:
    """Only the actor of rank 0 returns predictions and models.

    The others work them out too, since a booster may ask them something meanwhile.
    """

    def __init__(self, rank: int, connection_params: Config) -> None:
        self.rank = rank
        self._connection_params = connection_params
        self._fit: Any = None

    def start(
        self, share: fits.Share, booster: BoosterName, params: Config, model: Model, seed: int
    ) -> None:
        """Begin a fit on this actor's rows of `share`, going on from `model` if there is one."""
        self._fit = share.start(booster, params | self._connection_params, model, seed, self.rank)

    def step(self) -> bool:
        return bool(self._fit.step())

    def predict(self) -> list[np.ndarray] | None:
        predictions: list[np.ndarray] = self._fit.predict()
        return predictions if self.rank == 0 else None

    def save(self) -> bytes | None:
        checkpoint: bytes = self._fit.fitted.save()
        return checkpoint if self.rank == 0 else None

    def cpu_seconds(self) -> float:
        return time.process_time()
