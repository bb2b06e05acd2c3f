"""All use of LightGBM's and lightgbm_ray's private names. A test fails if a release moves one."""

import ctypes
from typing import Any

import lightgbm
import numpy as np
from lightgbm import basic

from coord.schema import Config
from coord.storage.parts import Batches

# The first guess at the size of a model's text. Pages that are not written to cost nothing.
_HEAD_BYTES, _TREE_BYTES = 2**20, 2**14
_FIRST_ROUND, _ALL_ROUNDS = 0, -1
_IMPORTANCE_BY_SPLITS = 0


def aliases() -> dict[str, list[str]]:
    """Return all the names of each parameter, by its main name."""
    return basic._ConfigAliases._get_all_param_aliases()


def join_network(machines: str, port: int, minutes: int, count: int) -> None:
    """Connect all of this thread's boosters. The public call is for one, and ends with it."""
    basic._safe_call(basic._LIB.LGBM_NetworkInit(machines.encode(), port, minutes, count))


def place_actors_in(group: Any) -> None:
    """Give lightgbm_ray a placement group. Its own always spreads, and outlives a failure."""
    from lightgbm_ray import main

    main._create_placement_group = lambda *_: group


class ModelOfRay:
    """What lightgbm_ray reads of a model that it has fitted."""

    def __init__(self) -> None:
        self.evals_result_: Config = {}
        self._other_params: Config = {}


def model_text(booster: lightgbm.Booster, rounds: int) -> bytes:
    """Return what `model_to_string` does. That writes a model of over 1 MiB twice, to size it."""
    trees = max(0, rounds) * booster.num_model_per_iteration()
    needed = ctypes.c_int64(_HEAD_BYTES + _TREE_BYTES * trees)
    while True:
        buffer = np.empty(needed.value, np.uint8)
        status = basic._LIB.LGBM_BoosterSaveModelToString(
            booster._handle,
            _FIRST_ROUND,
            rounds,
            _IMPORTANCE_BY_SPLITS,
            ctypes.c_int64(len(buffer)),
            ctypes.byref(needed),
            ctypes.c_void_p(buffer.ctypes.data),
        )
        basic._safe_call(status)
        if needed.value <= len(buffer):
            text = buffer[: needed.value - 1].tobytes()  # Without C's closing zero.
            return text + b"\npandas_categorical:null\n"


class Dataset(lightgbm.Dataset):
    """A dataset that keeps its margin when a fit resumes, and may have no raw rows in memory."""

    margin: np.ndarray | None = None
    batches: Batches | None = None  # In place of its raw rows.
    needs: Config = {}  # Parameters that a fit on it must have.

    def _set_init_score_by_predictor(self, predictor: Any, *args: Any, **keys: Any) -> "Dataset":
        """Add the margin again, since on resuming LightGBM puts the model's scores in its place."""
        if self.batches and predictor:
            by_batch = [predictor.predict(rows.x, raw_score=True) for rows in self.batches]
            self.set_init_score(np.concatenate(by_batch))
        else:
            super()._set_init_score_by_predictor(predictor, *args, **keys)
        if self.margin is not None:
            model_scores = self.get_field("init_score") if predictor else 0
            self.set_init_score(self.margin + model_scores)
        return self
