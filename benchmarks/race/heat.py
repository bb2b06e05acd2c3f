"""One entrant on one table: what it is given, and how its model is scored off the clock.

It may run in the entrant's own environment, so it imports nothing of coord.
"""

import json
import os
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics

from benchmarks.race import ENTRANTS

Rows = tuple[pd.DataFrame, np.ndarray]
Predict = Callable[[pd.DataFrame], Any]

TIMED_ROWS = 5000
LEAST_PROBABILITY = 1e-15


class Leader(NamedTuple):
    """The best model so far."""

    valid_loss: float
    test_loss: Callable[[], float]


@dataclass
class Heat:
    entrant: str
    task: str
    data: dict[str, str]
    seconds: float
    seed: int
    cores: int
    began: float = 0
    notes: dict[str, Any] = field(default_factory=dict)
    leader: Leader | None = None

    @property
    def label(self) -> str:
        return self.data["label"]

    def table(self) -> Path:
        """Write the rows of train and of valid as one training table, and return its path."""
        frames = [pd.read_csv(self.data[part], dtype=str) for part in ("train", "valid")]
        path = Path("table.csv").resolve()
        pd.concat(frames).to_csv(path, index=False)
        return path

    def start(self) -> None:
        """Start the clock: after imports and servers, and before reading the data."""
        self.began = time.time()

    def stop(self) -> None:
        self.notes["wall_seconds"] = round(time.time() - self.began, 2)

    @property
    def deadline(self) -> float:
        return self.began + self.seconds

    def offer(self, valid_loss: float, test_loss: Callable[[], float]) -> None:
        """Keep a model if it is the best so far. Only the last one kept is scored on test."""
        if not self.leader or valid_loss < self.leader.valid_loss:
            self.leader = Leader(valid_loss, test_loss)

    def read(self, *parts: str) -> list[Rows]:
        """Return the features and labels of train, and then of each of those parts.

        Text becomes train's categories, and classes become their places in sorted order.
        """
        frames = [pd.read_csv(self.data[part]) for part in ("train", *parts)]
        labels = [frame.pop(self.label).to_numpy() for frame in frames]
        if self.task != "regression":
            labels = [np.searchsorted(np.unique(labels[0]), y) for y in labels]
        for name in frames[0].select_dtypes(exclude="number"):
            kind = pd.CategoricalDtype(sorted(frames[0][name].dropna().unique()))
            for frame in frames:
                frame[name] = frame[name].where(frame[name].isin(kind.categories)).astype(kind)
        return list(zip(frames, labels, strict=True))

    def loss(self, y: np.ndarray, predictions: np.ndarray) -> float:
        if self.task == "regression":
            return float(metrics.root_mean_squared_error(y, predictions))
        classes = range(2 if predictions.ndim == 1 else predictions.shape[1])
        return float(metrics.log_loss(y, predictions, labels=classes))

    def tester(self, predict: Predict) -> Callable[[], float]:
        """Return a function that gives the test loss of a model of the rows that `read` gives."""

        def test() -> float:
            x, y = self.read("test")[1]
            return self.loss(y, np.asarray(predict(x)))

        return test

    def finish(self, predict: Predict, classes: Any = None, files: Any = ()) -> None:
        """Score, time and weigh a model of the table as it is written.

        `classes` names its probabilities, and `files` are those that it needs to predict.
        """
        x = pd.read_csv(self.data["test"])
        y = x.pop(self.label).to_numpy()
        if classes is not None:
            places = {str(name): place for place, name in enumerate(classes)}
            y = np.array([places[str(name)] for name in y])
        predictions = np.asarray(predict(x.copy()), dtype=float)
        self.offer(0, lambda: self.loss(y, predictions))
        self.notes["test_error"] = _relative_error(y, predictions, has_classes=classes is not None)
        rows = x.sample(TIMED_ROWS, replace=True, random_state=0, ignore_index=True)
        began = time.perf_counter()
        predict(rows)
        self.notes["rows_a_second"] = round(TIMED_ROWS / (time.perf_counter() - began))
        self.notes["bytes"] = sum(path.stat().st_size for path in files if path.is_file())


def _relative_error(y: np.ndarray, predictions: np.ndarray, has_classes: bool) -> float:
    """Return the standard error of the test loss, as a share of it."""
    if has_classes:
        losses = -np.log(np.maximum(predictions[np.arange(len(y)), y], LEAST_PROBABILITY))
    else:
        losses = np.square(y - predictions)
    error = float(losses.std() / losses.mean() / len(y) ** 0.5)
    return error if has_classes else error / 2  # The root in RMSE halves it.


def main() -> None:
    heat = Heat(**json.loads(Path("heat.json").read_text()))
    import_module(f"benchmarks.race.{ENTRANTS[heat.entrant].module}").race(heat)
    loss = heat.leader.test_loss() if heat.leader else None
    Path("result.json").write_text(json.dumps({"loss": loss, "notes": heat.notes}))


if __name__ == "__main__":
    # A peer's threads may never end. The race ends its processes.
    try:
        main()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
