"""How much of the slots' time is the booster's, and what a second slot adds."""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

from benchmarks import tables
from coord.state import JobState
from tests.support.rig import Fleet

TURNS = 5


def one_table(table: tables.Table) -> dict[str, str]:
    return {key: table.data[key] for key in ("train", "label", "split")}


def jobs_of(fleet: Fleet, study: dict[str, Any], seconds: float) -> tuple[list[JobState], float]:
    """Run a study, and return its done jobs and the time from their first start to last end."""
    study = {**study, "stop": {"seconds": seconds}}
    replay = fleet.detach(study)
    fleet.until(replay, lambda state: state.ended, seconds + 300)
    jobs = [job for job in replay.state.jobs.values() if job.result and job.job.trial is not None]
    return jobs, max(job.finished for job in jobs) - min(job.started for job in jobs)


def pace(fleet: Fleet, table: tables.Table, slots: int, seed: int, seconds: float) -> float:
    """Return the rounds a second, in a blend whose folds are all the same work."""
    study = {
        "data": one_table(table),
        "final": {"ensemble": "auto", "refit": False},
        "params": {"learning_rate": 0.01},
        "space": {"lambda_l2": {"type": "float", "low": 1, "high": 1.001}},
        "search": {"algorithm": "random", "max_budget": 300, "max_parallel": slots, "seed": seed},
        "resources": {"cpus": 1},
    }
    jobs, span = jobs_of(fleet, study, seconds)
    return sum(job.result.rounds for job in jobs) / span


def bare_pace(seconds: float) -> float:
    """Return the rounds a second without coord. Two virtual cores may share a real one."""
    x = np.random.default_rng(0).normal(size=(3000, 13))
    rows = lightgbm.Dataset(x[:, 1:], x[:, 0])
    rounds = 0
    began = time.perf_counter()
    while time.perf_counter() - began < seconds:
        rounds += lightgbm.train({"num_threads": 1, "verbosity": -1}, rows).current_iteration()
    return rounds / (time.perf_counter() - began)


def scaling(fleet: Fleet, table: tables.Table, seconds: float) -> tuple[float, float]:
    """Return the pace of two slots over that of one, and the same for bare processes.

    They take turns, since a machine's speed drifts.
    """
    ours = {1: 0.0, 2: 0.0}
    bare = {1: 0.0, 2: 0.0}
    with ProcessPoolExecutor(2) as pool:
        for seed, slots in enumerate([1, 2] * TURNS):
            ours[slots] += pace(fleet, table, slots, seed, seconds)
            bare[slots] += sum(pool.map(bare_pace, [seconds] * slots))
    return ours[2] / ours[1], bare[2] / bare[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "email movies")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--scaling-seconds", type=float, default=5, help="0 leaves that out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        fleet.redis()
        fleet.coordinator()
        fleet.ready(fleet.worker("--slots", 2, "--threads", 1))
        for table in tables.chosen(options):
            jobs, span = jobs_of(fleet, {"data": one_table(table)}, options.seconds)
            share = sum(job.outcome.booster_seconds for job in jobs) / (2 * span)
            print(f"{table.name}: {share:.1%} of two slots' time in the booster, {len(jobs)} jobs")
            if options.scaling_seconds:
                ours, bare = scaling(fleet, table, options.scaling_seconds)
                print(f"{table.name}: two slots train {ours:.2f} times the rounds of one")
                print(f"two bare LightGBM processes train {bare:.2f} times the rounds of one")


if __name__ == "__main__":
    main()
