"""The parameters, device, patience and seed of one job."""

import logging

import numpy as np

from coord.boosters.dimensions import RATE
from coord.boosters.folders import kind, module, part
from coord.boosters.protocol import GpuProbe
from coord.errors import listed
from coord.schema import BoosterName, ByBooster, Config, Training

log = logging.getLogger(__name__)

PATIENCE_TIMES_RATE = 4
LEAST_PATIENCE, MOST_PATIENCE = 30, 300  # Rounds.


def implied(name: BoosterName, training: Training, params: Config) -> Config:
    """Return `params` with what the task and they themselves imply."""
    return kind(name).parameters.implied(training, params)


def for_job(training: Training, config: Config, devices: ByBooster) -> tuple[BoosterName, Config]:
    """Return the kind of a configuration, and all its parameters on a worker with `devices`.

    Any pool may turn out to have a GPU. A job that asks for what a GPU would drop uses the CPU.
    """
    name, chosen = training.choose(config)
    params = module(name).complete(training, chosen)
    gpu = kind(name).gpu
    if gpu is None or name not in devices:
        return name, params
    unasked = [*training.defaults.get(name, {}).items(), *kind(name).parameters.neutral.items()]
    asked = {key for key, value in chosen.items() if (key, value) not in unasked}
    dropped = sorted(asked.intersection(gpu.dropped))
    if dropped:
        log.warning("%s has no %s on a GPU, so this job uses the CPU.", name, listed(dropped))
        return name, params
    return name, params | devices[name]


def probe_gpu(name: BoosterName, share: float = 1) -> Config | str:
    """Return the parameters that put a kind on that share of this process's GPU, or why none do."""
    if kind(name).gpu is None:
        return "it trains only on CPUs"
    probe: GpuProbe = part(name, "gpu")
    return probe.probe_gpu(share)


def refused_on_actors(name: BoosterName) -> tuple[str, ...]:
    """Return the parameters that a job cannot have if several actors share it."""
    actors = kind(name).actors
    return actors.dropped if actors else ()


def predicts_exactly(name: BoosterName, params: Config) -> bool:
    """Return whether a fit's running predictions are just those of its saved model.

    Linear leaves are bounded when a model predicts, and not while it trains.
    """
    has_linear_leaves = any(params.get(key) for key in kind(name).parameters.needs_finite)
    return module(name).PREDICTS_EXACTLY and not has_linear_leaves


def class_weights(name: BoosterName, params: Config, sizes: np.ndarray) -> list[float]:
    """Return what `params` makes a row of each class count for, or nothing if they are equal."""
    nonzero_sizes = np.where(sizes > 0, sizes, sizes.max()).astype(np.float64)
    try:
        weights = kind(name).parameters.class_weights(params, nonzero_sizes)
    except (TypeError, ValueError):
        return []  # The library refuses such a value in its own words, before any job.
    if len(weights) != len(sizes) or len(set(weights)) == 1:
        return []
    return [float(f"{weight:.6g}") for weight in weights]


def patience(name: BoosterName, params: Config) -> int | None:
    """Return the rounds without a gain after which a job stops, or None if it never stops early.

    A slow learner gets more.
    """
    if not kind(name).can_cut(params):
        return None
    if kind(name).parameters.patience:
        return kind(name).parameters.patience
    rate = float(params.get(RATE) or kind(name).parameters.default_rate)
    return round(min(MOST_PATIENCE, max(LEAST_PATIENCE, PATIENCE_TIMES_RATE / rate)))


def seed(entropy: list[int]) -> int:
    """Return a seed of 31 bits, which every library takes."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)


def job_seed(search_seed: int, trial: int, start: int, fold: int | None) -> int:
    """Return the seed of a trial's job that begins after `start` rounds.

    With its first seed, a job that resumed would draw its first samples of rows again.
    """
    entropy = [search_seed, trial, start]
    if fold:
        entropy.append(fold)
    return seed(entropy)


def refit_seed(search_seed: int) -> int:
    return seed([search_seed, 0, 0])
