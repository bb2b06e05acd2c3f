"""A network's parameters: their defaults, and the values that each may have."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    is_whole: bool = False

    def has(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int if self.is_whole else int | float):
            return False
        return self.low <= value <= self.high


_RANGES = {
    "units": _Range(1, 4096, is_whole=True),
    "layers": _Range(1, 8, is_whole=True),
    "heads": _Range(1, 64, is_whole=True),
    "ramps": _Range(0, 256, is_whole=True),
    "frequency": _Range(0, 100),
    "step_size": _Range(1e-6, 0.1),
    "weight_decay": _Range(0, 3),
    "gate_penalty": _Range(0, 10),
    "dropout": _Range(0, 0.9),
}


def problem(params: Config) -> str | None:
    """Return what is wrong with a value, if anything is."""
    if params["activation"] not in ACTIVATIONS:
        return f"activation is {' or '.join(ACTIVATIONS)}"
    for name, allowed in _RANGES.items():
        if not allowed.has(params[name]):
            number = "a whole number" if allowed.is_whole else "a number"
            return f"{name} is {number} from {allowed.low:g} to {allowed.high:g}"
    return None
