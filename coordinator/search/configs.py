"""Adapt a configuration of a booster's built-in space to a learning rate, a device or more rows."""

import math

from coord import boosters
from coord.boosters import RATE
from coord.sampling.space import identity
from coord.schema import MODEL, Config, TrainingPlan
from coord.schema.recipes import without_unused


def parameter(name: str) -> str:
    """Return a dimension's name without the booster's name that it may start with."""
    return name.rpartition(".")[2]


def is_rate(name: str) -> bool:
    return parameter(name) == RATE


def rate_of(config: Config) -> float | None:
    return next((value for name, value in config.items() if is_rate(name)), None)


def rounded(value: float) -> float:
    """Round to three significant digits, which is as fine as a parameter matters."""
    return float(f"{value:.3g}")


def all_rounded(config: Config) -> Config:
    return {
        name: rounded(value) if type(value) is float else value for name, value in config.items()
    }


def family(config: Config) -> str:
    """Return a key that is the same for configurations that differ only in their learning rate."""
    used = without_unused(config)
    return identity({name: value for name, value in used.items() if not is_rate(name)})


def at_rate(plan: TrainingPlan, config: Config, rate: float | None) -> Config:
    """Return `config` with the nearest learning rate in the space, unless the study fixes one."""
    if rate is not None:
        for name in RATE, f"{config.get(MODEL)}.{RATE}":
            if name in plan.space and plan.space[name].is_active(config):
                return {**config, name: rounded(plan.space[name].nearest(rate))}
    return config


def one_cpu_only(plan: TrainingPlan) -> list[str]:
    """Return the dimensions that must keep their first value on a GPU or on several actors."""
    parameters: set[str] = set()
    for booster in plan.training.boosters:
        parameters.update(boosters.spaces(booster).one_cpu_only)
    return [name for name in plan.space if parameter(name) in parameters]


def for_any_device(plan: TrainingPlan, config: Config) -> Config:
    """Return `config` without what works only on one CPU."""
    reset = dict(config)
    for name in one_cpu_only(plan):
        if name in reset:
            reset[name] = plan.space[name].middle
    return {name: value for name, value in reset.items() if plan.space[name].is_active(reset)}


def grown(plan: TrainingPlan, config: Config, from_rows: int, to_rows: int) -> Config:
    """Return `config` with the larger trees and leaves that more rows bear."""
    booster, _ = plan.training.choose(config)
    spaces = boosters.spaces(booster)
    least = spaces.least(to_rows)
    larger = dict(config)
    for name, value in config.items():
        power = spaces.growth.get(parameter(name))
        if not power:
            continue
        dimension = plan.space[name]
        factor = (to_rows / from_rows) ** power
        # What is not on a log scale is a depth, and each level doubles the leaves.
        wanted = value * factor if dimension.log else value + math.log2(factor)
        wanted = max(wanted, least.get(parameter(name), 0))
        larger[name] = dimension.nearest(rounded(wanted))
    return larger
