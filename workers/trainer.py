"""The Ray actor that trains its share of a job's rows, as one of a team."""

import os
import socket
import sys
import time
from contextlib import ExitStack
from typing import Any

import numpy as np
import ray

from coord import boosters
from coord.boosters import Model
from coord.schema import BoosterName, Config
from workers import threads


class Trainer:
    """One of a team's actors. It has one thread, since boosters keep their connections by thread.

    Only the actor of rank 0 returns predictions and models. The others work them out too, since a
    booster may ask them something meanwhile.
    """

    def __init__(self, rank: int) -> None:
        # The boosters then import neither, which is most of their import time.
        sys.modules.update(sklearn=None, pandas=None)  # type: ignore[call-overload]
        self._rank = rank
        self._connection_params: Config = {}
        self._thread_limit = ExitStack()
        self._fit: Any = None

    def address(self, booster: BoosterName) -> tuple[str, int]:
        """Return this actor's host, and a port that is free on it."""
        boosters.distributed(booster)  # So that all are ready when the first one listens.
        host = ray.util.get_node_ip_address()
        with socket.create_server((host, 0)) as server:
            return host, server.getsockname()[1]

    def connect(self, booster: BoosterName, meeting: Config) -> None:
        self._connection_params = boosters.distributed(booster).connect(meeting, self._rank)

    def start(
        self, share: Any, booster: BoosterName, params: Config, model: Model, seed: int
    ) -> None:
        """Begin a fit on this actor's rows of `share`, going on from `model` if there is one."""
        self._fit = None  # Free the last fit's memory first.
        self._thread_limit.close()
        self._thread_limit.enter_context(threads.allowed(share.task.threads))
        self._fit = share.start(booster, params | self._connection_params, model, seed, self._rank)

    def step(self) -> bool:
        return bool(self._fit.step())

    def predict(self) -> list[np.ndarray] | None:
        predictions: list[np.ndarray] = self._fit.predict()
        return predictions if self._rank == 0 else None

    def save(self) -> bytes | None:
        checkpoint: bytes = self._fit.fitted.save()
        return checkpoint if self._rank == 0 else None

    def cpu_seconds(self) -> float:
        return time.process_time()

    def pid(self) -> int:
        return os.getpid()
