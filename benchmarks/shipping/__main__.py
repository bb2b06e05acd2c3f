"""Measure thresholds, intervals, latency or free text. Each part prints a table."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import coord
from benchmarks import tables
from coord.estimators import warmth

HERE = Path(__file__).parent


def files(table: tables.Table) -> tuple[str, str]:
    """Train with valid, since each tool makes its own split; and test."""
    both = pd.concat(pd.read_csv(table.data[part]) for part in ("train", "valid"))
    both.to_csv(path := Path(f"{table.name}.csv").absolute(), index=False)
    return str(path), table.data["test"]


def fitted(table: tables.Table, seconds: float, data: dict | None = None, **keys) -> coord.Study:
    train, test = files(table)
    data = {"train": train, "test": test, "label": table.label, "split": table.split} | (data or {})
    warmth.hold()
    return coord.submit(
        {"data": data, "task": table.task, "stop": {"seconds": seconds}} | keys
    ).wait()


def peer(python: str, kind: str, table: tables.Table, seconds: float) -> dict:
    warmth.release()
    arguments = [kind, *files(table), table.label, table.task, str(seconds)]
    with tempfile.TemporaryDirectory() as folder:
        env = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {"COORD_HOME": folder}
        command = [python, "-P", HERE / "peers.py", *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, cwd=folder, env=env, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def decisions(table: tables.Table, options: argparse.Namespace) -> dict:
    test, model = (
        pd.read_csv(table.data["test"]),
        fitted(table, options.seconds, metric="f1").model(),
    )
    is_rare = test[table.label] == (rare := model.classes[1])
    said = {"coord": model.predict(test), "coord at 0.5": model.predict(test, threshold=0.5)}
    said["AutoGluon"] = np.array(
        peer(options.peer, "autogluon", table, options.seconds)["predictions"]
    )
    found = {"positives in test": f"{is_rare.sum()} ({is_rare.mean():.1%})"}
    return found | {name: f"{f1_score(is_rare, one == rare):.3f}" for name, one in said.items()}


def intervals(table: tables.Table, options: argparse.Namespace) -> dict:
    test, model = pd.read_csv(table.data["test"]), fitted(table, options.seconds).model()
    (lower, upper), y = model.predict_interval(test, 0.9).T, test[table.label]
    # The narrowest constant width that covers as many test rows, which no method could know.
    constant = 2 * np.quantile(
        np.abs(y - model.predict(test)), covered := y.between(lower, upper).mean()
    )
    return {
        "covered": f"{covered:.1%}",
        "width against a constant one": f"{(upper - lower).mean() / constant:.2f}",
    }


def milliseconds(call: Callable, rows: list) -> float:
    times = []
    for row in rows:
        began = time.perf_counter()
        call(row)
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def latency(table: tables.Table, options: argparse.Namespace) -> dict:
    theirs, dicts = (
        peer(options.peer, "released", table, options.seconds),
        pd.read_csv(table.data["test"])[:200].to_dict("records"),
    )
    found = {"5a125e7: ms, loss": f"{theirs['ms']:.1f}, {theirs['loss']:.4g}"}
    for name, limit in {"no limit": None, "its time": theirs["ms"], "1 ms": 1}.items():
        study = fitted(table, options.seconds, final={"max_latency_ms": limit})
        model, loss = study.model(), next(iter(study.best.metrics["test"].values()))
        ms = milliseconds(model.predict, dicts)
        found[name] = f"{ms:.2f}, {loss:.4g}"
        if name != "its time":
            members = model.ensemble.members
            rows = [
                [one.expansion.columns(x[None]) if one.expansion else x[None] for one in members]
                for x in model.encode(dicts)
            ]
            own = milliseconds(
                lambda row, each=members: [
                    one.fitted.booster.predict(x, n_jobs=1)
                    for one, x in zip(each, row, strict=True)
                ],
                rows,
            )
            found[f"{name}: models, ms beyond theirs"] = f"{len(members)}, {ms - own:.2f}"
    return found


def text(table: tables.Table, options: argparse.Namespace) -> dict:
    shutil.copy(HERE / "tfidf.py", ".")
    ways = {"coord": {}, "TF-IDF": {"preprocessor": "tfidf:Words"}}
    if pd.read_csv(table.data["test"]).shape[1] > 2:
        ways["text dropped"] = {"drop": ["text"]}
    studies = {name: fitted(table, options.seconds, data) for name, data in ways.items()}
    found = {
        name: f"{next(iter(one.best.metrics['test'].values())):.4f}"
        for name, one in studies.items()
    }
    found.setdefault("text dropped", "no column left")
    return found | {"coord's expected": f"{studies['coord'].info()['expected']['value']:.4f}"}


PARTS = {one.__name__: one for one in (decisions, intervals, latency, text)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    tables.add_options(parser, "")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument(
        "--peer", help="the Python of AutoGluon, or for latency of coord at 5a125e7"
    )
    options = parser.parse_args()
    chosen = tables.chosen(options)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["COORD_HOME"] = folder + "/home"
        for place, table in enumerate(chosen):
            row = {"table": table.name} | PARTS[options.part](table, options)
            for cells in [row.keys(), ["---"] * len(row), row.values()][2 * bool(place) :]:
                print("|", " | ".join(cells), "|", flush=True)
        warmth.release()


if __name__ == "__main__":
    sys.exit(main())
