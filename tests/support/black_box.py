"""Branin and Hartmann-6, and how near an algorithm gets to their minima."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from coord.schema.record import Config
from tests.support import problems

HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def branin(config: Config, _: int) -> float:
    x, y = config["x0"], config["x1"]
    valley = y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


def hartmann(config: Config, _: int) -> float:
    x = np.array([config[f"x{index}"] for index in range(6)])
    return -float(HEIGHTS @ np.exp(-(WIDTHS * np.square(x - CENTRES)).sum(axis=1)))


class Problem(NamedTuple):
    function: Callable[[Config, int], float]
    ranges: list[tuple[float, float]]
    minimum: float
    trials: int


PROBLEMS = {
    "Branin": Problem(branin, [(-5, 10), (0, 15)], minimum=0.397887, trials=50),
    "Hartmann-6": Problem(hartmann, [(0, 1)] * 6, minimum=-3.32237, trials=100),
}


def gap(name: str, algorithm: str, seed: int) -> float:
    """Return how far above the problem's minimum a search ends."""
    problem = PROBLEMS[name]
    space = {
        f"x{index}": {"type": "float", "low": low, "high": high}
        for index, (low, high) in enumerate(problem.ranges)
    }
    search = {"algorithm": algorithm, "seed": seed}
    stop = {"trials": problem.trials}
    with threadpool_limits(1):
        jobs = problems.solve(space, problem.function, slots=2, search=search, stop=stop)
    return min(job.result.value for job in jobs) - problem.minimum
