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
RAYS_OWN = re.compile(r"raylet|gcs_server|ray::(_Stats|_Auto|ActorLoc)|standby|^sleep")


def watched(machine: Machine, *arguments: Any, **env: str) -> dict[str, Any]:
    """The peaks of memory. Pages that processes share count once."""
    began, peaks = time.time(), Counter[str]()
    client = machine.spawn([COORD, *arguments], **env)
    while client.poll() is None:
        now = Counter[str]({"client": peak_memory(client.pid)})
        for process in machine.processes():
            with suppress(psutil.Error):
                owner = "ray" if RAYS_OWN.search(" ".join(process.cmdline()[:3])) else "coord"
                now[owner] += process.memory_full_info().pss
        peaks |= now
        time.sleep(1)
    assert not client.returncode, machine.log(client)
    sizes = {f"{owner}_mb": round(size / 1e6) for owner, size in peaks.items()}
    return {"began": began, "seconds": time.time() - began, **sizes}


def study(root: Path, train: Path, test: Path, seconds: float, *keys: str, **env: str) -> Any:
    """From a cold start. `seconds` include the encoding."""
    with tempfile.TemporaryDirectory(dir=root) as folder, Machine(Path(folder), **env) as machine:
        is_sparse = train.suffix == ".svm"
        file = machine.write(
            {"data": {"train": str(train), **({} if is_sparse else {"label": "y"})}}
        )
        encode = watched(machine, "check", file, *keys)
        if not seconds:
            return {"encode": encode}
        left = seconds if is_sparse else seconds - encode["seconds"] - 10  # To start and to end.
        search = watched(machine, "submit", file, f"stop.seconds={left:.0f}", *keys)
        name = machine.json("status")[-1]["study"]
        jobs, info = machine.json("trials", name), machine.json("info", name)
        predict = watched(machine, "predict", info["folder"], test, "--out", "out.parquet")
        truth = (
            [line[0] == "1" for line in test.open()] if is_sparse else pandas.read_parquet(test).y
        )
        shares = pandas.read_parquet(machine.folder / "out.parquet").iloc[:, -1]
        done = [job for job in jobs if job["value"]]
        return {
            "loss": log_loss(truth, shares),
            "first_model": min(job["finished"] for job in done) - search["began"],
            "rows": info.get("rows"),
            **{"encode": encode, "search": search, "predict": predict},
            "jobs": [
                (
                    j.get("rows"),
                    j["rounds"],
                    round(j["value"], 4),
                    round(j["finished"] - j["started"]),
                )
                for j in sorted(done, key=lambda job: job["started"])
            ],
        }


def fullest(root: Path, train: Path, model: str, **env: str) -> Any:
    """A few rounds on as many rows as the memory allows."""
    with tempfile.TemporaryDirectory(dir=root) as folder, Machine(Path(folder), **env) as machine:
        file = machine.write({"data": {"train": str(train), "label": "y"}, "model": model})
        found = watched(machine, "submit", file, "stop.trials=1", "search.max_budget=3")
        return found | {"rows": machine.json("status")[-1]["rows"]}


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["memory", "time", "sparse"])
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    root = (options := parser.parse_args()).folder

    def step(name: str, function: Callable[..., Any], *arguments: Any, **keys: Any) -> Any:
        if not (path := root / f"{name}.json").exists():
            path.write_text(json.dumps(function(*arguments, **keys)))
        print(name, path.read_text(), flush=True)
        return json.loads(path.read_text())

    if options.part == "memory":
        sets = tables.long(root, 8 * GIB // 8 // 50 + 1, 50)
        limit = {"COORD_MEMORY_GB": str(2 * GIB / 1e9)}
        for model in "lightgbm", "xgboost":
            step(f"memory-fullest-{model}", fullest, root, sets[0], model, **limit)
        step("memory-coord", study, root, *sets, 240, **limit)
        step("memory-plain", apart, peers.plain, *sets)
    elif options.part == "time":
        sets, small = (tables.long(root, rows, 30) for rows in (10_000_000, 1_000_000))
        seconds = 3 * step("time-plain", apart, peers.plain, *sets)["seconds"]
        step("time-coord", study, root, *sets, seconds)
        step("time-million", study, root, *small, 0)
        step("time-million-on-the-pool", study, root, *small, 0, COORD_LARGE_CELLS="29e6")
        step("time-flaml", apart, peers.flaml, *sets, seconds)
    else:
        sets = tables.wide(root, 200_000, 200_000, 50, 1), tables.wide(root, 50_000, 200_000, 50, 2)
        for model in "lightgbm", "xgboost":
            step(f"sparse-{model}", study, root, *sets, 45, f"model={model}")


if __name__ == "__main__":
    main()
