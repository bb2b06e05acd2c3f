"""All use of LightGBM's private names. A test fails when a release moves one."""

import ctypes
from typing import Any

import lightgbm
import numpy as np


def aliases() -> dict[str, list[str]]:
    return lightgbm.basic._ConfigAliases._get_all_param_aliases()


def model_text(booster: lightgbm.Booster, rounds: int) -> bytes:
    """As `model_to_string`, which writes a model of over 1 MiB twice, the first time to size it."""
    trees = max(0, rounds) * booster.num_model_per_iteration()
    size = ctypes.c_int64(2**20 + 2**14 * trees)  # Pages that are not written to cost nothing.
    save = lightgbm.basic._LIB.LGBM_BoosterSaveModelToString
    while True:
        buffer = np.empty(size.value, np.uint8)
        into = ctypes.c_int64(len(buffer)), ctypes.byref(size), ctypes.c_void_p(buffer.ctypes.data)
        lightgbm.basic._safe_call(save(booster._handle, 0, rounds, 0, *into))
        if size.value <= len(buffer):
            return buffer[: size.value - 1].tobytes() + b"\npandas_categorical:null\n"


class Dataset(lightgbm.Dataset):
    margin: np.ndarray | None = None

    def _set_init_score_by_predictor(self, predictor: Any, *args: Any, **keys: Any) -> "Dataset":
        """On resuming, LightGBM puts the model's scores in the margin's place."""
        super()._set_init_score_by_predictor(predictor, *args, **keys)
        if self.margin is not None:
            self.set_init_score(self.margin + (self.get_field("init_score") if predictor else 0))
        return self
