"""Find out whether a network trains on this process's GPU."""

import torch

from coord.boosters.mlp import training
from coord.boosters.probing import brief, probe_fit
from coord.schema import Config


def probe_gpu(share: float = 1) -> Config | str:
    if not torch.cuda.is_available():
        return "this build of PyTorch finds no GPU"
    device: Config = {"device": "cuda"}
    try:
        probe_fit(training, device)
    except RuntimeError as error:
        return brief(error)
    return device
