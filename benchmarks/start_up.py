"""How long a cold `coord submit` makes its user wait, against a bare Ray and another release."""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.overhead import bare_ray
from tests.support.rig import COORD, Machine

SHAPES = {"small": (3000, 20), "long": (1_000_000, 30), "wide": (200, 10_000)}
TARGET_RATIO = 1.2


@dataclass(frozen=True)
class Times:
    """The seconds that one `submit` took."""

    submitted: float  # Until it prints the study's signature.
    first_job: float
    after_last_job: float
    longest_silence: float


def write_table(path: Path, rows: int, columns: int) -> None:
    """Write a CSV file of decimals, four columns of counts, five of categories and a label."""
    rng = np.random.default_rng(0)
    decimals = pd.DataFrame(rng.normal(size=(rows, columns - 10)).round(4)).add_prefix("x")
    others = {f"n{index}": rng.integers(0, 1000, rows) for index in range(4)}
    for categories in 3, 5, 9, 20, 40:
        others[f"c{categories}"] = np.char.add("k", rng.integers(0, categories, rows).astype(str))
    score = decimals.x0 * decimals.x1 + decimals.x2 + rng.normal(size=rows)
    others["y"] = (score > 0).astype(int)
    pd.concat([decimals, pd.DataFrame(others)], axis=1).to_csv(path, index=False)


def time_submit(coord: str, table: Path, seconds: float) -> Times:
    """Run a default study with the program `coord`, on a machine where nothing is running."""
    study = {"name": "s", "data": {"train": str(table), "label": "y"}, "stop": {"seconds": seconds}}
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder)) as machine:
        command = [coord, "submit", machine.write(study)]
        began = time.time()
        with subprocess.Popen(
            command, env=machine.env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            lines = [(time.time(), line) for line in process.stdout]
        ended = time.time()
        if process.returncode:
            raise SystemExit("".join(line for _, line in lines))
        journal = next(Path(folder).glob("home/studies/*/journal.jsonl")).read_text()

    submitted = next(moment for moment, line in lines if line.startswith("Study "))
    moments = [began, *(moment for moment, _ in lines), ended]
    return Times(
        submitted=submitted - began,
        first_job=min(_times_of("started", journal)) - began,
        after_last_job=ended - max(_times_of("finished", journal)),
        longest_silence=max(later - earlier for earlier, later in pairwise(moments)),
    )


def _times_of(kind: str, journal: str) -> list[float]:
    _header, *lines = journal.splitlines()
    entries = [json.loads(line) for line in lines]
    return [entry["at"] for entry in entries if entry["event"]["kind"] == kind]


def _summarise(runs: list[Times]) -> str:
    cells = []
    for field in fields(Times):
        values = [getattr(run, field.name) for run in runs]
        cells.append(f"{field.name} {median(values):.2f} (most {max(values):.2f})")
    return ", ".join(cells)


def measure(shape: str, programs: dict[str, str], repeats: int, seconds: float) -> None:
    """Time each release's program in turn, and for the small table a bare Ray too."""
    runs: dict[str, list[Times]] = {release: [] for release in programs}
    bare_seconds = []
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "train.csv")
        write_table(table, *SHAPES[shape])
        for _ in range(repeats):
            if shape == "small":
                bare_seconds.append(bare_ray())
            for release, coord in programs.items():
                runs[release].append(time_submit(coord, table, seconds))

    if bare_seconds:
        print(f"ray.init() with one actor: {median(bare_seconds):.2f} s")
    for release in programs:
        print(f"{shape}, {release}: {_summarise(runs[release])}")
        if bare_seconds:
            ratio = median(run.first_job for run in runs[release]) / median(bare_seconds)
            print(f"  first job over bare Ray: {ratio:.2f} (target {TARGET_RATIO})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--other", help="the `coord` of another release, which runs in turn")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4)
    options = parser.parse_args()
    programs = {"this": COORD}
    if options.other:
        programs["other"] = options.other
    for shape in options.shapes:
        measure(shape, programs, options.repeats, options.seconds)


if __name__ == "__main__":
    main()
