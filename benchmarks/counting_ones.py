"""The counting-ones problem from the BOHB paper (Falkner, Klein and Hutter, 2018).

Eight binary and eight continuous parameters. The loss is minus the sum of the binary values and of
the means of `budget` Bernoulli draws. Every algorithm gets the same total budget and one worker.
"""

import argparse
import logging
import os
import statistics
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import ConfigSpace
import numpy as np
from hpbandster.core.dispatcher import Job
from hpbandster.core.nameserver import NameServer
from hpbandster.core.worker import Worker
from hpbandster.optimizers import BOHB
from hpbandster.optimizers.config_generators.bohb import BOHB as Generator

from benchmarks.stock import give_plain_values
from coord.base import environment
from coord.client import resolve
from coord.sampling.protocol import Observation, Request
from coord.sampling.samplers import ModelSampler
from coord.schema.record import Config
from tests.support import problems

BINARY = [f"b{index}" for index in range(8)]
CONTINUOUS = [f"c{index}" for index in range(8)]
SPACE = {
    **{name: {"type": "choice", "values": [0, 1]} for name in BINARY},
    **{name: {"type": "float", "low": 0, "high": 1} for name in CONTINUOUS},
}
MIN_BUDGET = 9
MAX_BUDGET = 729
ETA = 3
HOST = "127.0.0.1"


class Run(NamedTuple):
    config: Config
    budget: float
    loss: float


def loss(config: Config, budget: float, rng: np.random.Generator) -> float:
    draws = rng.binomial(round(budget), [config[name] for name in CONTINUOUS]) / round(budget)
    return -float(sum(config[name] for name in BINARY) + draws.sum())


def regret(runs: list[Run]) -> float:
    """Return how far the best at the top budget truly is from all ones, as a share of them."""
    best = min(runs, key=lambda run: (-round(run.budget), run.loss))
    return 1 - sum(best.config.values()) / len(SPACE)


def ours(
    algorithm: str, seed: int, iterations: int | None = None, trials: int | None = None
) -> list[Run]:
    search = {
        "algorithm": algorithm,
        "min_budget": MIN_BUDGET,
        "max_budget": MAX_BUDGET,
        "eta": ETA,
        "seed": seed,
        "max_parallel": 1,
        "iterations": iterations,
    }
    noisy = partial(loss, rng=np.random.default_rng(seed))
    jobs = problems.solve(SPACE, noisy, search=search, stop={"trials": trials})
    return [Run(job.job.config, job.job.budget, job.result.value) for job in jobs]


def config_space(seed: int) -> ConfigSpace.ConfigurationSpace:
    ranges = {name: [0, 1] for name in BINARY} | dict.fromkeys(CONTINUOUS, (0.0, 1.0))
    return ConfigSpace.ConfigurationSpace(space=ranges, seed=seed)


def stock(seed: int, iterations: int) -> tuple[list[Run], int]:
    """Run HpBandSter's own master and worker, and return the runs and how many its model picked."""
    rng = np.random.default_rng(seed)
    runs: list[Run] = []

    class Counter(Worker):
        def compute(self, config: Config, budget: float, **_: Any) -> dict[str, Any]:
            run = Run(config, budget, loss(config, budget, rng))
            runs.append(run)
            return {"loss": run.loss, "info": {}}

    np.random.seed(seed)
    nameserver = NameServer("ones", host=HOST, port=0)
    _, port = nameserver.start()
    address = {"run_id": "ones", "nameserver": HOST, "nameserver_port": port, "host": HOST}
    worker = Counter(**address, logger=logging.getLogger("worker"))
    worker.run(background=True)
    optimizer = BOHB(
        config_space(seed), eta=ETA, min_budget=MIN_BUDGET, max_budget=MAX_BUDGET, **address
    )
    give_plain_values(optimizer)
    result = optimizer.run(iterations, min_n_workers=1)
    optimizer.shutdown(shutdown_workers=True)
    worker.thread.join(10)  # It takes its name off the nameserver as it ends.
    nameserver.shutdown()
    infos = [entry["config_info"] for entry in result.get_id2config_mapping().values()]
    return runs, sum(info["model_based_pick"] for info in infos)


def quiet() -> None:
    """Silence HpBandSter, which logs both densities whenever a binary dimension is constant."""
    warnings.simplefilter("ignore")
    logging.getLogger("hpbandster").setLevel(logging.ERROR)


def one_seed(seed: int, iterations: int) -> tuple[dict[str, float], int]:
    """Return each algorithm's regret, and the number of picks by HpBandSter's model."""
    quiet()
    hyperband = ours("hyperband", seed, iterations=iterations)
    trials = round(sum(run.budget for run in hyperband) / MAX_BUDGET)
    stock_runs, picks = stock(seed, iterations)
    by_algorithm = {
        "random": ours("random", seed, trials=trials),
        "hyperband": hyperband,
        "bohb": ours("bohb", seed, iterations=iterations),
        "HpBandSter's BOHB": stock_runs,
    }
    return {name: regret(runs) for name, runs in by_algorithm.items()}, picks


def suggestion_times(observations: int = 500, repeats: int = 30) -> dict[str, float]:
    """Return the mean CPU seconds to take in one more result and then pick from the model."""
    quiet()
    rng = np.random.default_rng(0)
    generator = Generator(config_space(0))
    sampler = ModelSampler(resolve({"trial": {"function": "a:b"}, "space": SPACE}).plan)
    times: dict[str, list[float]] = {"coord": [], "HpBandSter": []}
    for trial in range(observations + 2 * repeats):
        config = sampler.space.config(sampler.space.sample(rng, 1)[0])
        job = Job(trial, config=config, budget=MAX_BUDGET)
        job.result = {"loss": loss(config, MAX_BUDGET, rng)}
        is_timed = trial >= observations
        began = time.process_time()
        generator.new_result(job, update_model=is_timed)
        if is_timed and generator.get_config(MAX_BUDGET)[1]["model_based_pick"]:
            times["HpBandSter"].append(time.process_time() - began)
        began = time.process_time()
        sampler.observe(Observation(trial, config, job.result["loss"], level=MAX_BUDGET))
        if is_timed and sampler.draw(Request(trial)).origin == "model":
            times["coord"].append(time.process_time() - began)
    return {name: statistics.mean(seconds) for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--iterations", type=int, default=10)
    options = parser.parse_args()
    with ProcessPoolExecutor(environment.usable_cores()) as pool:
        run = partial(one_seed, iterations=options.iterations)
        regrets, picks = zip(*pool.map(run, range(options.seeds)), strict=True)
    print("| algorithm | mean regret | standard error |\n|---|---|---|")
    for name in regrets[0]:
        values = np.array([by_algorithm[name] for by_algorithm in regrets])
        print(f"| {name} | {values.mean():.4f} | {values.std(ddof=1) / len(values) ** 0.5:.4f} |")
    print(f"HpBandSter's model made {min(picks)} to {max(picks)} picks a seed.")
    times = suggestion_times()
    print(
        f"A suggestion with 500 observations: {times['coord'] * 1000:.1f} ms, HpBandSter "
        f"{times['HpBandSter'] * 1000:.0f} ms: {times['HpBandSter'] / times['coord']:.0f} times."
    )


if __name__ == "__main__":
    main()
