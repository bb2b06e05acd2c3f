"""Run coord's default study on TabArena's tables, with final.speed "best".

It prints the standing at each time limit. Each run is added to --out as it ends. Runs that are
there already are not repeated.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import pandas as pd
from sklearn import metrics

import coord
from benchmarks.arena import standings
from benchmarks.arena.standings import Run
from tests.support import shared_tables

METRICS = {"binary": "auc", "multiclass": "logloss", "regression": "rmse"}  # TabArena's.
SPEED = "best"  # The published entries are not held to any.
COMMAND = Path(sys.executable).with_name("coord")


@contextmanager
def warm_stack() -> Iterator[None]:
    """Keep a local stack of its own running, so that no study's time includes its start."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict("os.environ", COORD_HOME=home):
        subprocess.run([COMMAND, "up"], check=True)
        try:
            yield
        finally:
            subprocess.run([COMMAND, "down"], check=True)


def error_on_test(model: coord.Model, task: str, test: pd.DataFrame, label: str) -> float:
    x, y = test.drop(columns=label), test[label]
    if task == "regression":
        return float(metrics.root_mean_squared_error(y, model.predict(x)))
    chances = model.predict_proba(x)
    if task == "binary":
        return float(1 - metrics.roc_auc_score(y == model.classes[1], chances[:, 1]))
    return float(metrics.log_loss(y, chances, labels=model.classes))


def run(folder: Path, task: str, label: str, seconds: float) -> Run:
    """Train on a table's train set. Its test set is read only once the study has ended."""
    data = {"train": str(folder / "train.csv.gz"), "label": label, "split": "random"}
    keys = {"data": data, "task": task, "metric": METRICS[task], "stop": {"seconds": seconds}}
    study = coord.submit(keys | {"final": {"speed": SPEED}}, replace=True).wait()
    model, info = study.model(), study.info()
    expected = info["expected"]["value"]
    weights: dict[str, float] = {}
    for member in model.ensemble.members:
        weights[member.booster] = round(weights.get(member.booster, 0) + member.weight, 3)
    return Run(
        table=folder.name,
        seconds=seconds,
        error=error_on_test(model, task, pd.read_csv(folder / "test.csv.gz"), label),
        expected=1 - expected if task == "binary" else expected,
        trials=info["counts"]["trials"],
        weights=weights,
    )


def run_missing(options: argparse.Namespace) -> None:
    index = shared_tables.index(options.folder)
    done = {(old.table, old.seconds) for old in standings.read(options.out)}
    wanted = [(name, seconds) for seconds in options.seconds for name in options.tables or index]
    missing = [pair for pair in wanted if pair not in done]
    if not missing:
        return
    with warm_stack():
        for name, seconds in missing:
            folder = options.folder.resolve() / name
            result = run(folder, index[name]["task"], index[name]["label"], seconds)
            with options.out.open("a") as file:
                print(json.dumps(asdict(result)), file=file)
            print(name, seconds, result.error, file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it has index.json and published.csv")
    parser.add_argument("tables", nargs="*", help="only these")
    parser.add_argument("--seconds", type=float, nargs="+", default=[60])
    parser.add_argument("--out", type=Path, default=Path("build/arena.jsonl"))
    parser.add_argument("--report", action="store_true", help="run nothing: report on --out")
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.touch()
    if not options.report:
        run_missing(options)
    published = standings.published(options.folder / "published.csv")
    print(standings.text(standings.read(options.out), published))


if __name__ == "__main__":
    main()
