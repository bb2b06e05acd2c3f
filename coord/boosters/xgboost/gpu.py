"""Find out whether XGBoost trains on this process's GPU."""

import json

import xgboost

from coord.boosters.probing import brief, probe_table
from coord.boosters.xgboost.training import bin, complete, start
from coord.schema import Config


def probe_gpu(share: float = 1) -> Config | str:
    device: Config = {"device": "cuda"}
    training, rows = probe_table()
    try:
        params = complete(training, {}) | device
        binned = bin(training, params, [rows, rows], threads=1)
        fit = start(params, binned, None, threads=1, seed=0)
        fit.step()
        fit.predict()
    except xgboost.core.XGBoostError as error:
        return brief(error)
    # With no usable GPU, XGBoost only warns, and trains on the CPU.
    used = json.loads(fit.fitted.booster.save_config())["learner"]["generic_param"]["device"]
    return device if used.startswith("cuda") else "it fell back to the CPU"
