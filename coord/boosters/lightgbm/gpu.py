"""Find out whether LightGBM trains on this process's GPU."""

import lightgbm

from coord.boosters.lightgbm.training import bin, complete, start
from coord.boosters.probing import brief, probe_table
from coord.schema import Config


def probe_gpu(share: float = 1) -> Config | str:
    # Only the CUDA build will do: the OpenCL one would also accept a CPU as its device.
    device: Config = {"device_type": "cuda"}
    training, rows = probe_table()
    try:
        params = complete(training, {}) | device
        binned = bin(training, params, [rows, rows], threads=1)
        fit = start(params, binned, None, threads=1, seed=0)
        fit.step()
        fit.predict()
    except lightgbm.basic.LightGBMError as error:
        return brief(error)
    return device
