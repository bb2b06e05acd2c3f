"""Measure thresholds, intervals, latency or free text. Each part prints a table."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import coord
from benchmarks import tables
from coord.estimators import warmth

HERE = Path(__file__).parent
TIMED_ROWS = 200


def files(table: tables.Table) -> tuple[str, str]:
    """Return the files to train and test on. Train has valid too, since each tool splits it."""
    path = Path(f"{table.name}.csv").absolute()
    both = pd.concat(pd.read_csv(table.data[part]) for part in ("train", "valid"))
    both.to_csv(path, index=False)
    return str(path), table.data["test"]


def fitted(table: tables.Table, seconds: float, data: dict | None = None, **keys) -> coord.Study:
    train, test = files(table)
    data = {"train": train, "test": test, "label": table.label, "split": table.split} | (data or {})
    study = {"data": data, "task": table.task, "stop": {"seconds": seconds}} | keys
    warmth.hold()
    return coord.submit(study).wait()


def loss_on_test(study: coord.Study) -> float:
    return next(iter(study.best.metrics["test"].values()))


def peer(python: str, kind: str, table: tables.Table, seconds: float) -> dict:
    """Run one of peers.py's functions with another environment's Python."""
    warmth.release()
    command = [python, "-P", HERE / "peers.py", kind, *files(table)]
    command += [table.label, table.task, str(seconds)]
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "COORD_HOME": folder}
        env.pop("PYTHONPATH", None)
        done = subprocess.run(command, stdout=subprocess.PIPE, cwd=folder, env=env, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def decisions(table: tables.Table, options: argparse.Namespace) -> dict:
    test = pd.read_csv(table.data["test"])
    model = fitted(table, options.seconds, metric="f1").model()
    autogluon = peer(options.peer, "autogluon", table, options.seconds)
    predictions = {
        "coord": model.predict(test),
        "coord at 0.5": model.predict(test, threshold=0.5),
        "AutoGluon": np.array(autogluon["predictions"]),
    }
    rare = model.classes[1]
    is_rare = test[table.label] == rare
    row = {"positives in test": f"{is_rare.sum()} ({is_rare.mean():.1%})"}
    for name, classes in predictions.items():
        row[name] = f"{f1_score(is_rare, classes == rare):.3f}"
    return row


def intervals(table: tables.Table, options: argparse.Namespace) -> dict:
    test = pd.read_csv(table.data["test"])
    y = test[table.label]
    model = fitted(table, options.seconds).model()
    lower, upper = model.predict_interval(test, 0.9).T
    covered = y.between(lower, upper).mean()
    # The narrowest constant width that covers as many test rows, which no method could know.
    constant = 2 * np.quantile(np.abs(y - model.predict(test)), covered)
    return {
        "covered": f"{covered:.1%}",
        "width against a constant one": f"{(upper - lower).mean() / constant:.2f}",
    }


def milliseconds(call: Callable, rows: list) -> float:
    """Return the median time of a call on one row."""
    times = []
    for row in rows:
        began = time.perf_counter()
        call(row)
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def boosters_milliseconds(model: coord.Model, rows: list[dict]) -> float:
    """Return the time that the members' own boosters take for a row that is ready for them."""
    members = model.ensemble.members

    def prepare(x: np.ndarray) -> list[np.ndarray]:
        return [member.expansion.columns(x) if member.expansion else x for member in members]

    def predict(inputs: list[np.ndarray]) -> None:
        for member, x in zip(members, inputs, strict=True):
            member.fitted.booster.predict(x, n_jobs=1)

    return milliseconds(predict, [prepare(x[None]) for x in model.encode(rows)])


def latency(table: tables.Table, options: argparse.Namespace) -> dict:
    released = peer(options.peer, "released", table, options.seconds)
    dicts = pd.read_csv(table.data["test"])[:TIMED_ROWS].to_dict("records")
    row = {"5a125e7: ms, loss": f"{released['ms']:.1f}, {released['loss']:.4g}"}
    for name, limit in {"no limit": None, "its time": released["ms"], "1 ms": 1}.items():
        study = fitted(table, options.seconds, final={"max_latency_ms": limit})
        model = study.model()
        ms = milliseconds(model.predict, dicts)
        row[name] = f"{ms:.2f}, {loss_on_test(study):.4g}"
        if name != "its time":
            beyond = ms - boosters_milliseconds(model, dicts)
            row[f"{name}: models, ms beyond theirs"] = (
                f"{len(model.ensemble.members)}, {beyond:.2f}"
            )
    return row


def text(table: tables.Table, options: argparse.Namespace) -> dict:
    shutil.copy(HERE / "tfidf.py", ".")
    ways = {"coord": {}, "TF-IDF": {"preprocessor": "tfidf:Words"}}
    if pd.read_csv(table.data["test"]).shape[1] > 2:
        ways["text dropped"] = {"drop": ["text"]}
    studies = {name: fitted(table, options.seconds, data) for name, data in ways.items()}
    row = {name: f"{loss_on_test(study):.4f}" for name, study in studies.items()}
    row.setdefault("text dropped", "no column left")
    row["coord's expected"] = f"{studies['coord'].info()['expected']['value']:.4f}"
    return row


PARTS = {"decisions": decisions, "intervals": intervals, "latency": latency, "text": text}


def print_cells(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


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
            if place == 0:
                print_cells(row.keys())
                print_cells(["---"] * len(row))
            print_cells(row.values())
        warmth.release()


if __name__ == "__main__":
    main()
