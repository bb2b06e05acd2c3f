"""How time and memory grow with a table: `flights`, and a copy ten times as long.

Each study starts its own local stack, and trains the boosters' defaults and two drawn
configurations. A plain script then trains and saves each of those, with pandas and the booster on
one thread, in a process of its own. Memory is each process's peak resident size. Run it on Linux,
with no network.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from tests.support import shared_tables
from tests.support.rig import COORD, Machine, peak_memory

ROUNDS = 30
HOUR = 3600
PREDICT_CAP = 500e6
MOST_GROWTH = 12  # For ten times the rows.
MOST_OVER_PLAIN = 1.5
PLAIN = """
import json, sys, pandas
model, label, rounds, config = sys.argv[1], sys.argv[2], int(sys.argv[3]), json.loads(sys.argv[4])
booster = __import__(model)
train, valid = (pandas.read_csv(name) for name in ("train.csv", "valid.csv"))
for name in train.select_dtypes(exclude="number"):
    train[name] = train[name].astype("category")
    valid[name] = valid[name].where(valid[name].isin(train[name])).astype(train[name].dtype)
positive = train[label].cat.categories[-1]  # As coord's. XGBoost's model size depends on it.
sets = [(part.drop(columns=label), part[label] == positive) for part in (train, valid)]
if model == "lightgbm":
    params = {"objective": "binary", "num_threads": 1, "verbosity": -1, **config}
    rows = booster.Dataset(*sets[0], params=params)
    fitted = booster.train(params, rows, rounds, [rows.create_valid(*sets[1])])
else:
    rows, others = (booster.DMatrix(*part, enable_categorical=True) for part in sets)
    params = {"objective": "binary:logistic", "nthread": 1, **config}
    fitted = booster.train(params, rows, rounds, evals=[(others, "valid")], verbose_eval=False)
fitted.save_model("plain.ubj" if model == "xgboost" else "plain.txt")
"""


@dataclass(frozen=True)
class Measured:
    seconds: float  # From the command's start to the first result.
    client: int
    total: int  # Of all its processes, Ray's too.
    slot: float  # The largest slot, with its share of the worker's own process.
    plain: int  # With the configuration that takes the most.
    untuned: int  # The plain script with the booster's defaults.
    folder: str


def write_tables(data: Path, folder: Path, copies: int) -> None:
    """Write train and valid. Each further copy has its numbers jittered, so that no row repeats."""
    rng = np.random.default_rng(0)
    for part in "train", "valid":
        table = pd.read_csv(data / f"flights/{part}.csv.gz")
        varied = [name for name in table.select_dtypes("number") if table[name].nunique() > 100]
        for copy in range(copies):
            noise = {name: table[name] + rng.integers(-9, 10, len(table)) for name in varied}
            rows = table.assign(**noise) if copy else table
            rows.to_csv(folder / f"{part}.csv", index=False, header=not copy, mode="a")


@dataclass
class Peaks:
    """The peak memory of each of a machine's processes, and which are slots and workers."""

    by_pid: dict[int, int] = field(default_factory=dict)
    slots: set[int] = field(default_factory=set)
    workers: set[int] = field(default_factory=set)

    def sample(self, machine: Machine) -> None:
        for process in machine.processes():
            pid = process.pid
            with suppress(psutil.Error):
                if "ray::Slot" in process.name():
                    self.slots.add(pid)
                elif "workers" in process.cmdline():
                    self.workers.add(pid)
                self.by_pid[pid] = max(self.by_pid.get(pid, 0), peak_memory(pid))

    def of_a_slot(self) -> float:
        slot = max(self.by_pid[pid] for pid in self.slots)
        worker = max(self.by_pid[pid] for pid in self.workers)
        return slot + worker / len(self.slots)


def measure(machine: Machine, model: str, label: str) -> Measured:
    study = {
        "data": {"train": "train.csv", "valid": "valid.csv", "label": label, "split": "random"},
        "model": model,
        "search": {"algorithm": "random", "max_budget": ROUNDS},
        "stop": {"trials": 2},
    }
    peaks = Peaks()
    began = time.time()
    submit = machine.spawn([COORD, "submit", machine.write(study)])
    while submit.poll() is None:
        peaks.sample(machine)
        time.sleep(0.2)
    if submit.returncode:
        raise SystemExit(machine.log(submit))
    *_, info = machine.json("status")
    jobs = machine.json("trials", info["study"])
    configs = [{}, *(job["config"] for job in jobs)]
    plain = [plain_peak(machine, model, label, config) for config in configs]
    return Measured(
        seconds=min(job["finished"] for job in jobs) - began,
        client=peaks.by_pid[submit.pid],
        total=sum(peaks.by_pid.values()),
        slot=peaks.of_a_slot(),
        plain=max(plain),
        untuned=plain[0],
        folder=info["folder"],
    )


def plain_peak(machine: Machine, model: str, label: str, config: dict[str, object]) -> int:
    command = [sys.executable, "-c", PLAIN, model, label, ROUNDS, json.dumps(config)]
    ran = machine.capped(command, np.inf, HOUR)
    if ran.status:
        raise SystemExit(ran.output)
    return ran.peak_bytes


def size_of(folder: str) -> int:
    return sum(path.stat().st_size for path in Path(folder).iterdir())


def stream(machine: Machine, folder: str) -> bool:
    """Predict a file that is larger than the cap, and return whether every row came out.

    The cap covers the model too, so give it a small one.
    """
    with (machine.folder / "train.csv").open("rb") as source:
        header = source.readline()
        rows = source.read()
    copies = 1 + int(1.2 * PREDICT_CAP) // len(rows)
    with (machine.folder / "long.csv").open("wb") as file:
        file.writelines([header, *[rows] * copies])
    command = [COORD, "predict", folder, "long.csv", "--out", "out.parquet", "--json"]
    ran = machine.capped(command, PREDICT_CAP, HOUR)
    count = 0 if ran.status else json.loads(ran.output[ran.output.index("{") :])["rows"]
    print(
        f"predict: {count:,} rows from {len(rows) * copies / 1e6:.0f} MB in {ran.seconds:.0f} s, "
        f"with a peak of {ran.peak_bytes / 1e6:.0f} MB under a cap of {PREDICT_CAP / 1e6:.0f}"
    )
    return count == rows.count(b"\n") * copies


def print_run(model: str, copies: int, run: Measured) -> None:
    sizes = run.client, run.total, run.slot, run.plain, run.untuned
    cells = "".join(f"{size / 1e6:6.0f} MB" for size in sizes)
    print(f"{model:10}{copies:6}{run.seconds:12.1f} s{cells}", flush=True)


def compare(model: str, short: Measured, long: Measured) -> bool:
    """Print how the figures grow with the table, and return whether they meet the targets."""
    seconds = long.seconds / short.seconds
    client = long.client / short.client
    total = long.total / short.total
    slot = long.slot / short.slot
    shares = short.slot / short.plain, long.slot / long.plain
    print(
        f"{model}: time grows {seconds:.1f} times; memory {client:.1f} (client), "
        f"{total:.1f} (all), {slot:.1f} (a slot); target {MOST_GROWTH}. A slot takes "
        f"{shares[0]:.2f} and {shares[1]:.2f} times the plain script; target {MOST_OVER_PLAIN}"
    )
    return max(seconds, client, total, slot) <= MOST_GROWTH and max(shares) <= MOST_OVER_PLAIN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=shared_tables.DEFAULT)
    parser.add_argument("--models", nargs="+", default=["lightgbm", "xgboost"])
    options = parser.parse_args()
    label = shared_tables.index(options.data)["flights"]["label"]
    runs: dict[str, list[Measured]] = {model: [] for model in options.models}
    targets_met = []
    print("model     copies  first result  client   all      a slot   plain    untuned")
    with tempfile.TemporaryDirectory() as folder:
        for copies in 1, 10:
            with Machine(Path(folder, str(copies))) as machine:
                write_tables(options.data, machine.folder, copies)
                for model in runs:
                    run = measure(machine, model, label)
                    runs[model].append(run)
                    print_run(model, copies, run)
                if copies > 1:
                    smallest = min((long.folder for _, long in runs.values()), key=size_of)
                    targets_met.append(stream(machine, smallest))
    for model, (short, long) in runs.items():
        targets_met.append(compare(model, short, long))
    sys.exit(0 if all(targets_met) else 1)


if __name__ == "__main__":
    main()
