"""Find out whether LightGBM trains on this process's GPU."""

import lightgbm

from coord.boosters.lightgbm import training
from coord.boosters.probing import brief, probe_fit
from coord.schema import Config


def probe_gpu(share: float = 1) -> Config | str:
    # Only the CUDA build will do: the OpenCL one would also accept a CPU as its device.
    device: Config = {"device_type": "cuda"}
    try:
        probe_fit(training, device)
    except lightgbm.basic.LightGBMError as error:
        return brief(error)
    return device
