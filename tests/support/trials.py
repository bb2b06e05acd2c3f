"""Function trials that cost no CPU, and the study that runs them."""

import os
import time
from pathlib import Path
from typing import Any


def nap(config: dict[str, Any], budget: int) -> float:
    if config.get("log"):
        with open(config["log"], "a") as file:
            file.write(f"{config['x']!r} {budget} {os.getpid()}\n")
    time.sleep(config.get("seconds", 0))
    return loss(config, budget)


def openmp_threads(config: dict[str, Any], budget: int) -> int:
    import lightgbm  # noqa: F401  It loads OpenMP.
    from threadpoolctl import threadpool_info

    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp")


def loss(config: dict[str, Any], budget: int) -> float:
    return float((config["x"] - 0.3) ** 2 + (config["y"] - 0.6) ** 2 + 1 / budget)


def study(algorithm: str, stop: dict[str, Any], seed: int = 0, **params: Any) -> dict[str, Any]:
    unit = {"type": "float", "low": 0, "high": 1}
    return {
        "trial": {"function": "trials:nap"},
        "params": params,
        "space": {"x": unit, "y": unit},
        "search": {"algorithm": algorithm, "seed": seed},
        "stop": stop,
    }


def install(folder: Path) -> None:
    """Put this module where a worker that starts in `folder` finds it."""
    (folder / "trials.py").write_text(Path(__file__).read_text())
