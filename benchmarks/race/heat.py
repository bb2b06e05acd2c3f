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
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from benchmarks.race import ENTRANTS

Rows = tuple[pd.DataFrame, np.ndarray]
Predict = Callable[[pd.DataFrame], Any]

TIMED_ROWS = 5000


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
    # The best model so far: its validation loss, and a way to get its test loss.
    leader: tuple[float, Callable[[], float]] | None = None

    @property
    def label(self) -> str:
        return self.data["label"]

    def table(self) -> Path:
        """The one training table: the rows of train and of valid."""
        frames = [pd.read_csv(self.data[part], dtype=str) for part in ("train", "valid")]
        pd.concat(frames).to_csv(path := Path("table.csv").resolve(), index=False)
        return path

    def start(self) -> None:
        """Call this after imports and servers, and before reading the data."""
        self.began = time.time()

    def stop(self) -> None:
        self.notes["wall_seconds"] = round(time.time() - self.began, 2)

    @property
    def deadline(self) -> float:
        return self.began + self.seconds

    def offer(self, valid: float, test: Callable[[], float]) -> None:
        if not self.leader or valid < self.leader[0]:
            self.leader = valid, test

    def read(self, *parts: str) -> list[Rows]:
        """Text becomes train's categories, and classes become their places in sorted order."""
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
        """For a model of the rows that `read` gives."""

        def test() -> float:
            x, y = self.read("test")[1]
            return self.loss(y, np.asarray(predict(x)))

        return test

    def finish(self, predict: Predict, classes: Any = None, files: Any = ()) -> None:
        """For a model of the table as it is written. `classes` names its probabilities."""
        x = pd.read_csv(self.data["test"])
        y = x.pop(self.label).to_numpy()
        if classes is not None:
            places = {str(name): place for place, name in enumerate(classes)}
            y = np.array([places[str(name)] for name in y])
        predictions = np.asarray(predict(x.copy()), dtype=float)
        self.offer(0, lambda: self.loss(y, predictions))
        if classes is None:
            losses, power = np.square(y - predictions), 2
        else:
            losses, power = -np.log(np.maximum(predictions[np.arange(len(y)), y], 1e-15)), 1
        self.notes["test_error"] = float(losses.std() / losses.mean() / len(y) ** 0.5 / power)
        rows = x.sample(TIMED_ROWS, replace=True, random_state=0, ignore_index=True)
        began = time.perf_counter()
        predict(rows)
        self.notes["rows_a_second"] = round(TIMED_ROWS / (time.perf_counter() - began))
        self.notes["bytes"] = sum(path.stat().st_size for path in files if path.is_file())


def main() -> None:
    heat = Heat(**json.loads(Path("heat.json").read_text()))
    import_module(f"benchmarks.race.{ENTRANTS[heat.entrant].module}").race(heat)
    loss = heat.leader[1]() if heat.leader else None
    Path("result.json").write_text(json.dumps({"loss": loss, "notes": heat.notes}))


if __name__ == "__main__":
    # A peer's threads may never end. The race ends its processes.
    try:
        main()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
