"""A network's parameters: their defaults, and the values that each may have."""

from coord.boosters.parameters import Range, range_problem
from coord.schema import Config

DEFAULTS: Config = {
    "units": 128,
    "layers": 2,
    "heads": 1,
    "activation": "relu",
    "ramps": 16,
    "frequency": 0.0,
    "step_size": 0.003,
    "weight_decay": 0.1,
    "gate_penalty": 0.005,
    "dropout": 0.0,
}
ACTIVATIONS = "relu", "silu"
_RANGES = {
    "units": Range(1, 4096, is_whole=True),
    "layers": Range(1, 8, is_whole=True),
    "heads": Range(1, 64, is_whole=True),
    "ramps": Range(0, 256, is_whole=True),
    "frequency": Range(0, 100),
    "step_size": Range(1e-6, 0.1),
    "weight_decay": Range(0, 3),
    "gate_penalty": Range(0, 10),
    "dropout": Range(0, 0.9),
}


def problem(params: Config) -> str | None:
    """Return what is wrong with a value, if anything is."""
    if params["activation"] not in ACTIVATIONS:
        return f"activation is {' or '.join(ACTIVATIONS)}"
    return range_problem(params, _RANGES)
