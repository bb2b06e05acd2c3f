"""How much of the slots' time is the booster's, and what a second slot adds."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import tables
from coord.state import JobState
from tests.support.rig import Fleet

TURNS = 5


def one_table(table: tables.Table) -> dict[str, str]:
    return {key: table.data[key] for key in ("train", "label")}


def jobs_of(fleet: Fleet, study: dict[str, Any], seconds: float) -> tuple[list[JobState], float]:
    """Its jobs that were done, and the time from the first one's start to the last one's end."""
    study = {**study, "stop": {"seconds": seconds}}
    replay = fleet.detach(study)
    fleet.until(replay, lambda state: state.ended, seconds + 300)
    jobs = [job for job in replay.state.jobs.values() if job.result and job.job.trial is not None]
    return jobs, max(job.finished for job in jobs) - min(job.started for job in jobs)


def pace(fleet: Fleet, table: tables.Table, slots: int, seed: int, seconds: float) -> float:
    """Rounds a second, in a blend whose folds are all the same work."""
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
            if not options.scaling_seconds:
                continue
            # In turns, because a shared machine's speed drifts.
            paces = [
                pace(fleet, table, 1 + turn % 2, turn, options.scaling_seconds)
                for turn in range(2 * TURNS)
            ]
            ratio = sum(paces[1::2]) / sum(paces[::2])
            print(f"{table.name}: two slots train {ratio:.2f} times the rounds of one")


if __name__ == "__main__":
    main()
