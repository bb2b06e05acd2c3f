"""What coord adds to the boosters: slot time outside them, and `--help`."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support import shared_tables

COORD = str(Path(sys.executable).with_name("coord"))
HEAVY = {"numpy", "pandas", "pyarrow", "pydantic", "ray", "celery", "redis", "lightgbm", "xgboost"}
BARE_RAY = """
import time, ray
ray.init("local")

@ray.remote
class Actor:
    def ready(self):
        pass

ray.get(Actor.remote().ready.remote())
print(time.time())
"""


def cold_study(data: dict[str, str], stop: dict[str, float]) -> tuple[float, list[dict[str, Any]]]:
    """When `coord submit` was started in a new COORD_HOME, and its jobs."""
    with tempfile.TemporaryDirectory() as home:
        study = Path(home, "study.json")
        study.write_text(json.dumps({"data": data, "stop": stop}))
        env = {**os.environ, "COORD_HOME": home}
        env.pop("COORD_REDIS_URL", None)
        began = time.time()
        subprocess.run([COORD, "submit", study], env=env, check=True, capture_output=True)
        rows = json.loads(subprocess.check_output([COORD, "trials", study, "--json"], env=env))
    return began, [row for row in rows if row["state"] == "done"]


def bare_ray() -> float:
    with tempfile.TemporaryDirectory() as home:
        # The least that keeps Ray off the network.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        env = {**os.environ, **quiet, "HOME": home}
        began = time.time()
        done = subprocess.run(
            [sys.executable, "-c", BARE_RAY], env=env, capture_output=True, text=True, cwd=home
        )
    if done.returncode:
        raise SystemExit(f"The bare Ray failed:\n{done.stderr}")
    return float(done.stdout.split()[-1]) - began


def booster_share(data: dict[str, str], seconds: float) -> None:
    from coord.base import environment
    from workers.service import Options, describe

    slots = describe(Options(), environment.usable_cores(), 0).slots
    _, jobs = cold_study(data, {"seconds": seconds})
    span = max(job["finished"] for job in jobs) - min(job["started"] for job in jobs)
    share = sum(job["booster_seconds"] for job in jobs) / (slots * span)
    print(f"Slot time in the booster: {share:.1%} ({len(jobs)} jobs, {slots} slots; target 90%)")


def help_time(repeats: int) -> None:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run([COORD, "--help"], check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    command = [sys.executable, "-X", "importtime", COORD, "--help"]
    trace = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    heavy = HEAVY & {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    print(
        f"coord --help: {statistics.median(times):.2f} s (target 0.3); "
        f"heavy imports: {', '.join(sorted(heavy)) or 'none'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=shared_tables.DEFAULT)
    parser.add_argument("--table", default="adult")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    data = shared_tables.data_section(options.data.resolve(), options.table)
    booster_share(data, options.seconds)
    help_time(options.repeats)


if __name__ == "__main__":
    main()
