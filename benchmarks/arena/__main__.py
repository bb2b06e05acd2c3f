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

import numpy as np
import pandas as pd
from sklearn import metrics

import coord
from benchmarks.arena import standings
from benchmarks.arena.standings import Run
from tests.support import shared_tables

METRICS = {"binary": "auc", "multiclass": "logloss", "regression": "rmse"}  # TabArena's.
SPEED = "best"  # The published entries are not held to any.
RESAMPLES = 200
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


def error_of(task: str, y: np.ndarray, predicted: np.ndarray) -> float:
    """Return TabArena's error. A class is given as its column in `predicted`."""
    if task == "regression":
        return float(metrics.root_mean_squared_error(y, predicted))
    if task == "binary":
        return float(1 - metrics.roc_auc_score(y, predicted[:, 1]))
    return float(metrics.log_loss(y, predicted, labels=range(predicted.shape[1])))


def noise_of(task: str, y: np.ndarray, predicted: np.ndarray) -> float:
    """Return the error's standard error: its spread over bootstrap samples of the rows."""
    samples = np.random.default_rng(0).integers(len(y), size=(RESAMPLES, len(y)))
    return float(np.std([error_of(task, y[rows], predicted[rows]) for rows in samples], ddof=1))


def predict_test(
    model: coord.Model, task: str, test: pd.DataFrame, label: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the test set's labels and the model's predictions, as `error_of` takes them."""
    x, y = test.drop(columns=label), test[label]
    if task == "regression":
        return y.to_numpy(), np.asarray(model.predict(x))
    columns = {name: column for column, name in enumerate(model.classes)}
    return np.array([columns[name] for name in y]), np.asarray(model.predict_proba(x))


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
    y, predicted = predict_test(model, task, pd.read_csv(folder / "test.csv.gz"), label)
    return Run(
        table=folder.name,
        seconds=seconds,
        error=error_of(task, y, predicted),
        expected=1 - expected if task == "binary" else expected,
        trials=info["counts"]["trials"],
        weights=weights,
        noise=noise_of(task, y, predicted),
        tenfold_gain=info["tenfold_gain"],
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
