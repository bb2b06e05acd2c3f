"""This coord beside another release: jobs a second, time in the booster, and `--help`."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from coord.base import environment
from tests.support import shared_tables, trials
from tests.support.rig import COORD


def jobs(command: str, study: dict[str, Any]) -> tuple[list[dict[str, Any]], float]:
    """Those that were done, in a new COORD_HOME, and the time from the first to the last."""
    with tempfile.TemporaryDirectory() as home:
        trials.install(Path(home))
        (file := Path(home, "study.json")).write_text(json.dumps(study))
        env = {**os.environ, "COORD_HOME": home, "COORD_REDIS_URL": ""}
        subprocess.run([command, "submit", file], env=env, check=True, capture_output=True)
        rows = json.loads(subprocess.check_output([command, "trials", file, "--json"], env=env))
    done = [row for row in rows if row["state"] == "done"]
    return done, max(job["finished"] for job in done) - min(job["started"] for job in done)


def jobs_a_second(command: str) -> float:
    done, _ = jobs(command, trials.study("random", {"trials": 3000}))
    ends = sorted(job["finished"] for job in done)[200:]  # The first ones start the actors.
    return len(ends) / (ends[-1] - ends[0])


def booster_share(command: str, data: dict[str, str]) -> float:
    done, seconds = jobs(command, {"data": data, "model": "lightgbm", "stop": {"seconds": 20}})
    return sum(job["booster_seconds"] for job in done) / seconds / environment.usable_cores()


def help_seconds(command: str) -> float:
    began = time.perf_counter()
    subprocess.run([command, "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="The other release's `coord`, in an environment of its own.")
    parser.add_argument("--data", type=Path, default=shared_tables.DEFAULT)
    parser.add_argument("--table", default="credit")
    parser.add_argument("--turns", type=int, default=4)
    options = parser.parse_args()
    data = shared_tables.data_section(options.data.resolve(), options.table)
    measures: dict[str, tuple[Callable[[str], float], int]] = {
        "seconds of --help": (help_seconds, 15 * options.turns),
        "jobs a second": (jobs_a_second, options.turns),
        "share in the booster": (lambda command: booster_share(command, data), options.turns),
    }
    for name, (measure, turns) in measures.items():
        found: dict[str, list[float]] = {COORD: [], options.other: []}
        for turn in range(turns):
            for command in sorted(found, reverse=bool(turn % 2)):
                found[command].append(measure(command))
        ours, theirs = map(statistics.median, found.values())
        spans = " and ".join(f"{min(each):.4g} to {max(each):.4g}" for each in found.values())
        print(f"{name}: {ours:.4g} here, {theirs:.4g} there, ratio {ours / theirs:.3f} ({spans})")


if __name__ == "__main__":
    main()
