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
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from tests.support import shared_tables
from tests.support.rig import COORD, Machine, peak_memory

ROUNDS = 30
PREDICT_CAP = 500e6
PLAIN = """
import json, sys, pandas
model, label, rounds, config = sys.argv[1], sys.argv[2], int(sys.argv[3]), json.loads(sys.argv[4])
booster = __import__(model)
train, valid = (pandas.read_csv(name) for name in ("train.csv", "valid.csv"))
for name in train.select_dtypes(exclude="number"):
    train[name] = train[name].astype("category")
    valid[name] = valid[name].where(valid[name].isin(train[name])).astype(train[name].dtype)
positive = train[label].cat.categories[-1]  # As coord's. XGBoost's model size depends on it.
sets = [(one.drop(columns=label), one[label] == positive) for one in (train, valid)]
if model == "lightgbm":
    params = {"objective": "binary", "num_threads": 1, "verbosity": -1, **config}
    rows = booster.Dataset(*sets[0], params=params)
    fitted = booster.train(params, rows, rounds, [rows.create_valid(*sets[1])])
else:
    rows, others = (booster.DMatrix(*one, enable_categorical=True) for one in sets)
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
    """Each further copy has its numbers jittered, so that no row repeats."""
    rng = np.random.default_rng(0)
    for part in "train", "valid":
        table = pd.read_csv(data / f"flights/{part}.csv.gz")
        varied = [name for name in table.select_dtypes("number") if table[name].nunique() > 100]
        for copy in range(copies):
            noise = {name: table[name] + rng.integers(-9, 10, len(table)) for name in varied}
            rows = table.assign(**noise) if copy else table
            rows.to_csv(folder / f"{part}.csv", index=False, header=not copy, mode="a")


def measure(machine: Machine, model: str, label: str) -> Measured:
    study = {
        "data": {"train": "train.csv", "valid": "valid.csv", "label": label, "split": "random"},
        "model": model,
        "search": {"algorithm": "random", "max_budget": ROUNDS},
        "stop": {"trials": 2},
    }
    peaks, kinds, began = dict[int, int](), dict[int, str](), time.time()
    submit = machine.spawn([COORD, "submit", machine.write(study)])
    while submit.poll() is None:
        for process in machine.processes():
            with suppress(psutil.Error):
                words = process.cmdline()
                kind = "slot" if "ray::Slot" in process.name() else "worker" * ("workers" in words)
                kinds[process.pid] = kind or kinds.get(process.pid, "")
                peaks[process.pid] = max(peaks.get(process.pid, 0), peak_memory(process.pid))
        time.sleep(0.2)
    if submit.returncode:
        raise SystemExit(machine.log(submit))
    *_, info = machine.json("status")
    jobs = machine.json("trials", info["study"])
    first = min(job["finished"] for job in jobs)
    slots, workers = ([peaks[p] for p in peaks if kinds[p] == kind] for kind in ("slot", "worker"))
    configs = [{}, *(job["config"] for job in jobs)]
    plain = [plain_peak(machine, model, label, config) for config in configs]
    slot = max(slots) + max(workers) / len(slots)
    totals = peaks[submit.pid], sum(peaks.values())
    return Measured(first - began, *totals, slot, max(plain), plain[0], info["folder"])


def plain_peak(machine: Machine, model: str, label: str, config: dict[str, object]) -> int:
    command = [sys.executable, "-c", PLAIN, model, label, ROUNDS, json.dumps(config)]
    if (ran := machine.capped(command, np.inf, 3600)).status:
        raise SystemExit(ran.output)
    return ran.peak_bytes


def size_of(folder: str) -> int:
    return sum(path.stat().st_size for path in Path(folder).iterdir())


def stream(machine: Machine, folder: str) -> bool:
    """The cap covers the model too, so give it a small one."""
    with (machine.folder / "train.csv").open("rb") as source:
        header, rows = source.readline(), source.read()
    copies = 1 + int(1.2 * PREDICT_CAP) // len(rows)
    with (machine.folder / "long.csv").open("wb") as file:
        file.writelines([header, *[rows] * copies])
    command = [COORD, "predict", folder, "long.csv", "--out", "out.parquet", "--json"]
    ran = machine.capped(command, PREDICT_CAP, 3600)
    count = 0 if ran.status else json.loads(ran.output[ran.output.index("{") :])["rows"]
    print(
        f"predict: {count:,} rows from {len(rows) * copies / 1e6:.0f} MB in {ran.seconds:.0f} s, "
        f"with a peak of {ran.peak_bytes / 1e6:.0f} MB under a cap of {PREDICT_CAP / 1e6:.0f}"
    )
    return count == rows.count(b"\n") * copies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=shared_tables.DEFAULT)
    parser.add_argument("--models", nargs="+", default=["lightgbm", "xgboost"])
    options = parser.parse_args()
    label = shared_tables.index(options.data)["flights"]["label"]
    found: dict[str, list[Measured]] = {model: [] for model in options.models}
    print("model     copies  first result  client   all      a slot   plain    untuned")
    with tempfile.TemporaryDirectory() as folder:
        for copies in 1, 10:
            with Machine(Path(folder, str(copies))) as machine:
                write_tables(options.data, machine.folder, copies)
                for model, runs in found.items():
                    runs.append(one := measure(machine, model, label))
                    sizes = (one.client, one.total, one.slot, one.plain, one.untuned)
                    cells = "".join(f"{size / 1e6:6.0f} MB" for size in sizes)
                    print(f"{model:10}{copies:6}{one.seconds:12.1f} s{cells}", flush=True)
                smallest = min((runs[-1].folder for runs in found.values()), key=size_of)
                is_met = copies == 1 or stream(machine, smallest)
    for model, (short, long) in found.items():
        growth = [
            getattr(long, k) / getattr(short, k) for k in ("seconds", "client", "total", "slot")
        ]
        shares = [one.slot / one.plain for one in (short, long)]
        print(
            "{}: time grows {:.1f} times; memory {:.1f} (client), {:.1f} (all), {:.1f} (a slot); "
            "target 12. A slot takes {:.2f} and {:.2f} times the plain script; target 1.5".format(
                model, *growth, *shares
            )
        )
        is_met &= max(growth) <= 12 and max(shares) <= 1.5
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
