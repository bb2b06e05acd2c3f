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
from typing import Any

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
from coord.sampling.samplers import ModelSampler
from coord.schema.record import Config
from tests.support import problems

BINARY, CONTINUOUS = [f"b{i}" for i in range(8)], [f"c{i}" for i in range(8)]
SPACE = {name: {"type": "choice", "values": [0, 1]} for name in BINARY} | {
    name: {"type": "float", "low": 0, "high": 1} for name in CONTINUOUS
}
LOW, HIGH, ETA = 9, 729, 3
HOST = "127.0.0.1"

Runs = list[tuple[Config, float, float]]  # Configuration, budget and loss.


def loss(config: Config, budget: float, rng: np.random.Generator) -> float:
    draws = rng.binomial(round(budget), [config[name] for name in CONTINUOUS]) / round(budget)
    return -float(sum(config[name] for name in BINARY) + draws.sum())


def regret(runs: Runs) -> float:
    """How far the best at the top budget truly is from all ones, as a share of the 16."""
    config, _, _ = min(runs, key=lambda run: (-round(run[1]), run[2]))
    return 1 - sum(config.values()) / 16


def ours(algorithm: str, seed: int, **limits: Any) -> Runs:
    search = {"algorithm": algorithm, "min_budget": LOW, "max_budget": HIGH, "eta": ETA}
    search |= {"seed": seed, "max_parallel": 1, "iterations": limits.get("iterations")}
    noisy = partial(loss, rng=np.random.default_rng(seed))
    jobs = problems.solve(SPACE, noisy, search=search, stop={"trials": limits.get("trials")})
    return [(job.job.config, job.job.budget, job.result.value) for job in jobs]


def config_space(seed: int) -> ConfigSpace.ConfigurationSpace:
    ranges = {name: [0, 1] for name in BINARY} | dict.fromkeys(CONTINUOUS, (0.0, 1.0))
    return ConfigSpace.ConfigurationSpace(space=ranges, seed=seed)


def stock(seed: int, iterations: int) -> tuple[Runs, int]:
    """HpBandSter's own master, nameserver and worker, on loopback. With its model's picks."""
    rng, runs = np.random.default_rng(seed), Runs()

    class Counter(Worker):
        def compute(self, config: Config, budget: float, **_: Any) -> dict[str, Any]:
            runs.append((config, budget, loss(config, budget, rng)))
            return {"loss": runs[-1][2], "info": {}}

    np.random.seed(seed)
    nameserver = NameServer("ones", host=HOST, port=0)
    address = {"run_id": "ones", "nameserver": HOST, "host": HOST}
    address |= {"nameserver_port": nameserver.start()[1]}
    worker = Counter(**address, logger=logging.getLogger("worker"))
    worker.run(background=True)
    optimizer = BOHB(config_space(seed), eta=ETA, min_budget=LOW, max_budget=HIGH, **address)
    give_plain_values(optimizer)
    result = optimizer.run(iterations, min_n_workers=1)
    optimizer.shutdown(shutdown_workers=True)
    worker.thread.join(10)  # It takes its name off the nameserver as it ends.
    nameserver.shutdown()
    infos = [entry["config_info"] for entry in result.get_id2config_mapping().values()]
    return runs, sum(info["model_based_pick"] for info in infos)


def quiet() -> None:
    """HpBandSter logs both densities whenever a binary dimension is constant in one."""
    warnings.simplefilter("ignore")
    logging.getLogger("hpbandster").setLevel(logging.ERROR)


def one_seed(seed: int, iterations: int) -> tuple[dict[str, float], int]:
    quiet()
    hyperband = ours("hyperband", seed, iterations=iterations)
    trials = round(sum(budget for _, budget, _ in hyperband) / HIGH)
    theirs, picks = stock(seed, iterations)
    found = {
        "random": ours("random", seed, trials=trials),
        "hyperband": hyperband,
        "bohb": ours("bohb", seed, iterations=iterations),
        "HpBandSter's BOHB": theirs,
    }
    return {name: regret(runs) for name, runs in found.items()}, picks


def suggestion_times(observations: int = 500, repeats: int = 30) -> dict[str, float]:
    """Mean CPU seconds to take in one more result and then make a pick from the model."""
    quiet()
    rng, generator = np.random.default_rng(0), Generator(config_space(0))
    sampler = ModelSampler(resolve({"trial": {"function": "a:b"}, "space": SPACE}).plan)
    times: dict[str, list[float]] = {"coord": [], "HpBandSter": []}
    for trial in range(observations + 2 * repeats):
        config = sampler.space.config(sampler.space.sample(rng, 1)[0])
        job = Job(trial, config=config, budget=HIGH)
        job.result, is_timed = {"loss": loss(config, HIGH, rng)}, trial >= observations
        began = time.process_time()
        generator.new_result(job, update_model=is_timed)
        if is_timed and generator.get_config(HIGH)[1]["model_based_pick"]:
            times["HpBandSter"].append(time.process_time() - began)
        began = time.process_time()
        sampler.observe(trial, config, HIGH, job.result["loss"])
        if is_timed and sampler.draw(trial)[1] == "model":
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
        values = np.array([found[name] for found in regrets])
        print(f"| {name} | {values.mean():.4f} | {values.std(ddof=1) / len(values) ** 0.5:.4f} |")
    print(f"HpBandSter's model made {min(picks)} to {max(picks)} picks a seed.")
    times = suggestion_times()
    print(
        f"A suggestion with 500 observations: {times['coord'] * 1000:.1f} ms, HpBandSter "
        f"{times['HpBandSter'] * 1000:.0f} ms: {times['HpBandSter'] / times['coord']:.0f} times."
    )


if __name__ == "__main__":
    main()
