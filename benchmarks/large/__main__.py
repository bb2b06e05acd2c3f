"""python -m benchmarks.large PART FOLDER. A step whose figures are in FOLDER is not run again."""

import argparse
import json
import multiprocessing
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas
import psutil
from sklearn.metrics import log_loss

from benchmarks.large import peers, tables
from tests.support.rig import COORD, Machine, peak_memory

GIB = 2**30
MODELS = "lightgbm", "xgboost"
START_AND_END_SECONDS = 10
BLEND_SECONDS, REAL_SECONDS = 300, 120
RAYS_OWN = re.compile(r"raylet|gcs_server|ray::(_Stats|_Auto|ActorLoc)|standby|^sleep")


def watched(machine: Machine, *arguments: Any, **env: str) -> dict[str, Any]:
    """Run a command, and return its time and peaks of memory. Shared pages count once."""
    began = time.time()
    peaks = Counter[str]()
    client = machine.spawn([COORD, *arguments], **env)
    while client.poll() is None:
        now = Counter[str]({"client": peak_memory(client.pid)})
        for process in machine.processes():
            with suppress(psutil.Error):
                owner = "ray" if RAYS_OWN.search(" ".join(process.cmdline()[:3])) else "coord"
                now[owner] += process.memory_full_info().pss
                if process.cmdline()[0].startswith("ray::Slot"):
                    now["slot"] = max(now["slot"], peak_memory(process.pid))
        peaks |= now
        time.sleep(1)
    assert not client.returncode, machine.log(client)
    sizes = {f"{owner}_mb": round(size / 1e6) for owner, size in peaks.items()}
    return {"began": began, "seconds": time.time() - began, **sizes}


def _test_loss(test: Path, predictions: Path) -> float:
    if test.suffix == ".svm":
        truth = [line.startswith("1") for line in test.read_text().splitlines()]
    else:
        truth = pandas.read_parquet(test).y
    return log_loss(truth, pandas.read_parquet(predictions).iloc[:, -1])


def _job_figures(job: dict[str, Any]) -> tuple[Any, ...]:
    seconds = round(job["finished"] - job["started"])
    extras = [name for name in job["config"] if name.startswith("features.")]
    kind = " ".join([job["config"].get("model", ""), *extras])
    return job["trial"], kind, job.get("rows"), job["rounds"], round(job["value"], 4), seconds


def _member_figures(member: dict[str, Any]) -> tuple[Any, ...]:
    return member["trial"], round(member["weight"], 2), member["config"].get("model")


def study(root: Path, train: Path, test: Path, seconds: float, *keys: str, **env: str) -> Any:
    """Run a study from a cold start. `seconds` include the encoding, and with 0 it only encodes."""
    is_sparse = train.suffix == ".svm"
    data = {"train": str(train)}
    if not is_sparse:
        data["label"] = "y"
    with tempfile.TemporaryDirectory(dir=root) as folder, Machine(Path(folder), **env) as machine:
        file = machine.write({"data": data})
        encode = watched(machine, "check", file, *keys)
        if not seconds:
            return {"encode": encode}
        checked = machine.json("check", file, *keys)
        if not is_sparse:
            seconds -= encode["seconds"] + START_AND_END_SECONDS
        search = watched(machine, "submit", file, f"stop.seconds={seconds:.0f}", *keys)
        name = machine.json("status")[-1]["study"]
        done = [job for job in machine.json("trials", name) if job["value"]]
        done.sort(key=lambda job: job["started"])
        info = machine.json("info", name)
        members = info["ensemble"]["members"] if info["ensemble"] else []
        predict = watched(machine, "predict", info["folder"], test, "--out", "out.parquet")
        return {
            "loss": _test_loss(test, machine.folder / "out.parquet"),
            "first_model": min(job["finished"] for job in done) - search["began"],
            "rows": info.get("rows"),
            "expected": info["expected"]["value"],
            "checked_mb": round(checked["memory_bytes"] / 1e6),
            "members": [_member_figures(member) for member in members],
            "encode": encode,
            "search": search,
            "predict": predict,
            "jobs": [_job_figures(job) for job in done],
        }


def fullest(root: Path, train: Path, model: str, **env: str) -> Any:
    """Train a few rounds on as many rows as the memory allows."""
    with tempfile.TemporaryDirectory(dir=root) as folder, Machine(Path(folder), **env) as machine:
        file = machine.write({"data": {"train": str(train), "label": "y"}, "model": model})
        figures = watched(machine, "submit", file, "stop.trials=1", "search.max_budget=3")
        return figures | {"rows": machine.json("status")[-1]["rows"]}


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def step(path: Path, function: Callable[..., Any], *arguments: Any, **keys: Any) -> Any:
    """Print and return a function's figures, which are kept beside `path`, as JSON."""
    file = path.with_suffix(".json")
    if not file.exists():
        file.write_text(json.dumps(function(*arguments, **keys)))
    print(path.name, file.read_text(), flush=True)
    return json.loads(file.read_text())


def measure_memory(root: Path) -> None:
    columns = 50
    rows = 8 * GIB // 8 // columns + 1  # Over 8 GiB, at 8 bytes a cell.
    train, test = tables.long(root, rows, columns)
    limit = str(2 * GIB / 1e9)
    for model in MODELS:
        step(root / f"memory-fullest-{model}", fullest, root, train, model, COORD_MEMORY_GB=limit)
    step(root / "memory-coord", study, root, train, test, 240, COORD_MEMORY_GB=limit)
    step(root / "memory-plain", apart, peers.plain, train, test)


def measure_time(root: Path) -> None:
    train, test = tables.long(root, 10_000_000, 30)
    million, _ = tables.long(root, 1_000_000, 30)
    seconds = 3 * step(root / "time-plain", apart, peers.plain, train, test)["seconds"]
    step(root / "time-coord", study, root, train, test, seconds)
    step(root / "time-million", study, root, million, test, 0)
    step(root / "time-million-on-the-pool", study, root, million, test, 0, COORD_LARGE_CELLS="29e6")
    step(root / "time-flaml", apart, peers.flaml, train, test, seconds)


def measure_blend(root: Path) -> None:
    train, test = tables.long(root, 10_000_000, 30)
    step(root / "blend-default", study, root, train, test, BLEND_SECONDS)
    step(root / "blend-one", study, root, train, test, BLEND_SECONDS, "final.ensemble=1")


def measure_real(root: Path) -> None:
    """Run on flights-3m.parquet, which must be in the folder, in memory and as a large table."""
    run = study, root, *tables.flights(root, root / "flights-3m.parquet"), REAL_SECONDS
    for name, env in ("in-memory", {}), ("large", {"COORD_LARGE_CELLS": "5e6"}):
        step(root / f"real-{name}-blend", *run, "data.split=random", **env)
        step(root / f"real-{name}-one", *run, "data.split=random", "final.ensemble=1", **env)


def measure_sparse(root: Path) -> None:
    train = tables.wide(root, rows=200_000, columns=200_000, values=50, seed=1)
    test = tables.wide(root, rows=50_000, columns=200_000, values=50, seed=2)
    step(root / "sparse-blend", study, root, train, test, 45)
    for model in MODELS:
        step(root / f"sparse-{model}", study, root, train, test, 45, f"model={model}")


PARTS = {
    "memory": measure_memory,
    "time": measure_time,
    "blend": measure_blend,
    "real": measure_real,
    "sparse": measure_sparse,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    PARTS[options.part](options.folder.resolve())


if __name__ == "__main__":
    main()
