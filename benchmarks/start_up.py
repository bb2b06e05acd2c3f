"""How long a cold `coord submit` makes its user wait, against a bare Ray and another release."""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.overhead import bare_ray
from tests.support.rig import COORD, Machine

SHAPES = {"small": (3000, 20), "long": (1_000_000, 30), "wide": (200, 10_000)}


@dataclass(frozen=True)
class Times:
    submitted: float  # Until it prints the study's signature.
    first_job: float
    after_last_job: float
    longest_silence: float


def write(path: Path, rows: int, columns: int) -> None:
    """Decimals, but for four columns of counts, five of categories and a label."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns - 10)).round(4)).add_prefix("x")
    more = {f"n{i}": rng.integers(0, 1000, rows) for i in range(4)}
    more |= {
        f"c{n}": np.char.add("k", rng.integers(0, n, rows).astype(str)) for n in (3, 5, 9, 20, 40)
    }
    more["y"] = (frame.x0 * frame.x1 + frame.x2 + rng.normal(size=rows) > 0).astype(int)
    pd.concat([frame, pd.DataFrame(more)], axis=1).to_csv(path, index=False)


def submit(coord: str, table: Path, seconds: float) -> Times:
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder)) as machine:
        study = {"name": "s", "data": {"train": str(table), "label": "y"}}
        command = [coord, "submit", machine.write(study | {"stop": {"seconds": seconds}})]
        began = time.time()
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=machine.env, text=True, **merged) as process:
            lines = [(time.time(), line) for line in process.stdout]
        ended = time.time()
        if process.returncode:
            raise SystemExit("".join(line for _, line in lines))
        journal = next(Path(folder).glob("home/studies/*/journal.jsonl")).read_text()
    events = [json.loads(line) for line in journal.splitlines()[1:]]
    return Times(
        next(at for at, line in lines if line.startswith("Study ")) - began,
        min(one["at"] for one in events if one["event"]["kind"] == "started") - began,
        ended - max(one["at"] for one in events if one["event"]["kind"] == "finished"),
        max(b - a for a, b in pairwise([began, *(at for at, _ in lines), ended])),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--other", help="the `coord` of another release, which runs in turn")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4)
    options = parser.parse_args()
    for shape in options.shapes:
        runs: dict[str, list[Times]] = {name: [] for name in filter(None, (COORD, options.other))}
        bare = []
        with tempfile.TemporaryDirectory() as folder:
            write(table := Path(folder, "train.csv"), *SHAPES[shape])
            for _ in range(options.repeats):
                bare += [bare_ray()] if shape == "small" else []
                for coord, times in runs.items():
                    times.append(submit(coord, table, options.seconds))
        if bare:
            print(f"ray.init() with one actor: {median(bare):.2f} s")
        for coord, times in runs.items():
            each = {key: [vars(one)[key] for one in times] for key in vars(times[0])}
            cells = (f"{key} {median(v):.2f} (most {max(v):.2f})" for key, v in each.items())
            print(f"{shape}, {'this' if coord == COORD else 'other'}: {', '.join(cells)}")


if __name__ == "__main__":
    main()
