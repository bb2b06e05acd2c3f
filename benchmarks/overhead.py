"""What `coord --help` takes, and what a bare Ray takes to start."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def bare_ray() -> float:
    """Return the seconds until a new Ray's first actor answers."""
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
    parser.add_argument("--repeats", type=int, default=5)
    help_time(parser.parse_args().repeats)


if __name__ == "__main__":
    main()
