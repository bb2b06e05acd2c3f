"""All use of LightGBM's private names. A test fails when a release moves one."""

import ctypes
import weakref
from typing import Any

import lightgbm
import numpy as np

from coord.schema import Config
from coord.storage.parts import Batches


def aliases() -> dict[str, list[str]]:
    return lightgbm.basic._ConfigAliases._get_all_param_aliases()


def join_network(machines: str, port: int, minutes: int, count: int) -> None:
    """For all of this thread's boosters. The public call is for one, and ends with it."""
    basic = lightgbm.basic
    basic._safe_call(basic._LIB.LGBM_NetworkInit(machines.encode(), port, minutes, count))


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


class OneRow:
    """Raw scores through LightGBM's call for single rows, which parses no parameters.

    It has a booster of its own: any other prediction would change the rounds that it uses.
    """

    def __init__(self, content: bytes) -> None:
        self._booster = lightgbm.Booster(model_str=content.decode())
        basic, self._config = lightgbm.basic, ctypes.c_void_p()
        self._shape = (self._booster.num_feature(),)
        self._outputs = self._booster.num_model_per_iteration()
        kinds = basic._C_API_PREDICT_RAW_SCORE, 0, -1, basic._C_API_DTYPE_FLOAT64, *self._shape
        start = basic._LIB.LGBM_BoosterPredictForMatSingleRowFastInit
        basic._safe_call(
            start(self._booster._handle, *kinds, b"num_threads=1", ctypes.byref(self._config))
        )
        self._predict = basic._LIB.LGBM_BoosterPredictForMatSingleRowFast
        self._scores, self._size = ctypes.c_double * self._outputs, ctypes.byref(ctypes.c_int64())
        weakref.finalize(self, basic._LIB.LGBM_FastConfigFree, self._config)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return OneRow, (model_text(self._booster, self._booster.current_iteration()),)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if x.shape[1:] != self._shape:
            raise ValueError(f"the model takes {self._shape[0]} features, and got {x.shape[1]}")
        row = x.astype(np.float64, copy=False).tobytes()
        scores: Any = self._scores()
        lightgbm.basic._safe_call(self._predict(self._config, row, self._size, scores))
        found = np.frombuffer(scores)
        return found if self._outputs == 1 else found[None]


class Dataset(lightgbm.Dataset):
    margin: np.ndarray | None = None
    batches: Batches | None = None  # In place of its raw rows.
    needs: Config = {}  # Parameters, of a fit on it.

    def _set_init_score_by_predictor(self, predictor: Any, *args: Any, **keys: Any) -> "Dataset":
        """On resuming, LightGBM puts the model's scores in the margin's place."""
        if self.batches and predictor:
            each = [predictor.predict(rows.x, raw_score=True) for rows in self.batches]
            self.set_init_score(np.concatenate(each))
        else:
            super()._set_init_score_by_predictor(predictor, *args, **keys)
        if self.margin is not None:
            self.set_init_score(self.margin + (self.get_field("init_score") if predictor else 0))
        return self
