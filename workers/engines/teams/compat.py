"""What xgboost_ray and lightgbm_ray get in place of the rows, by their private protocol."""

import uuid
from typing import Any

import numpy as np
import xgboost_ray
from ray import cloudpickle

from coord.schema import Config


def lighten_stop_event() -> None:
    """Spare the actor that holds the libraries' stop flag from importing them, for seconds."""
    cloudpickle.register_pickle_by_value(xgboost_ray.util)


class Disbanded(Exception):
    """The job is over, so the library is to start no more actors."""


class OwnRows(xgboost_ray.RayDMatrix):
    """Each actor reads and bins its own share from the store, as a job on one actor does.

    The libraries' own sources would hold all of it as floats, and know neither folds nor features.
    """

    distributed = has_label = True
    loaded = False
    enable_categorical = None

    def __init__(self) -> None:
        self._uid = uuid.uuid4().int
        self.starts = 0  # How often the library has started its actors.
        self.is_disbanded = False

    def assign_shards_to_actors(self, actors: list[Any]) -> None:
        if self.is_disbanded:
            raise Disbanded
        self.starts += 1

    def get_data(self, rank: int, num_actors: int) -> Config:
        return {"data": np.zeros((1, 1)), "label": np.zeros(1), "weight": None, "base_margin": None}

    def _nothing_to_do(self, *_: Any, **__: Any) -> None:
        pass

    assert_enough_shards_for_actors = unload_data = update_matrix_properties = _nothing_to_do
