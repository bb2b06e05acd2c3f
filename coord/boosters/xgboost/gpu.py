"""Find out whether XGBoost trains on this process's GPU."""

import json

import xgboost

from coord.boosters.probing import brief, probe_fit
from coord.boosters.xgboost import training
from coord.schema import Config


def probe_gpu(share: float = 1) -> Config | str:
    device: Config = {"device": "cuda"}
    try:
        fit = probe_fit(training, device)
    except xgboost.core.XGBoostError as error:
        return brief(error)
    # With no usable GPU, XGBoost only warns, and trains on the CPU.
    assert isinstance(fit, training.Fit)
    used = json.loads(fit.fitted.booster.save_config())["learner"]["generic_param"]["device"]
    return device if used.startswith("cuda") else "it fell back to the CPU"
