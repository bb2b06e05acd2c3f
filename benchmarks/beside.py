"""This coord beside another release: jobs a second, time in the booster, and `--help`."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from coord.base import environment
from tests.support import shared_tables, trials
from tests.support.rig import COORD

WARM_UP_JOBS = 200  # They start the actors.


def done_jobs(command: str, study: dict[str, Any]) -> list[dict[str, Any]]:
    """Run a study in a new COORD_HOME, and return the jobs that were done."""
    with tempfile.TemporaryDirectory() as home:
        trials.install(Path(home))
        file = Path(home, "study.json")
        file.write_text(json.dumps(study))
        env = {**os.environ, "COORD_HOME": home, "COORD_REDIS_URL": ""}
        subprocess.run([command, "submit", file], env=env, check=True, capture_output=True)
        rows = json.loads(subprocess.check_output([command, "trials", file, "--json"], env=env))
    return [row for row in rows if row["state"] == "done"]


def jobs_a_second(command: str) -> float:
    jobs = done_jobs(command, trials.study("random", {"trials": 3000}))
    ends = sorted(job["finished"] for job in jobs)[WARM_UP_JOBS:]
    return len(ends) / (ends[-1] - ends[0])


def booster_share(command: str, data: dict[str, str]) -> float:
    jobs = done_jobs(command, {"data": data, "model": "lightgbm", "stop": {"seconds": 20}})
    span = max(job["finished"] for job in jobs) - min(job["started"] for job in jobs)
    return sum(job["booster_seconds"] for job in jobs) / span / environment.usable_cores()


def help_seconds(command: str) -> float:
    began = time.perf_counter()
    subprocess.run([command, "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def compare(name: str, measure: Callable[[str], float], other: str, turns: int) -> None:
    """Measure both releases in turns, each going first every second time, and print the medians."""
    values: dict[str, list[float]] = {COORD: [], other: []}
    order = sorted(values)
    for _ in range(turns):
        for command in order:
            values[command].append(measure(command))
        order.reverse()
    here, there = map(statistics.median, values.values())
    spans = " and ".join(f"{min(series):.4g} to {max(series):.4g}" for series in values.values())
    print(f"{name}: {here:.4g} here, {there:.4g} there, ratio {here / there:.3f} ({spans})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="The other release's `coord`, in an environment of its own.")
    parser.add_argument("--data", type=Path, default=shared_tables.DEFAULT)
    parser.add_argument("--table", default="credit")
    parser.add_argument("--turns", type=int, default=4)
    options = parser.parse_args()
    data = shared_tables.data_section(options.data.resolve(), options.table)
    compare("seconds of --help", help_seconds, options.other, 15 * options.turns)
    compare("jobs a second", jobs_a_second, options.other, options.turns)
    compare("share in the booster", partial(booster_share, data=data), options.other, options.turns)


if __name__ == "__main__":
    main()
