"""One tuner on one table: what each is given, and how its models are scored off the clock."""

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

from benchmarks.race import TUNERS
from coord.base import environment

Rows = tuple[pd.DataFrame, np.ndarray]


@dataclass
class Heat:
    tuner: str
    task: str
    data: dict[str, str]
    seconds: float
    seed: int
    cores: int = field(default_factory=environment.usable_cores)
    began: float = 0
    notes: dict[str, Any] = field(default_factory=dict)
    # Each model that was the best on valid when it was finished, with a way to get its test loss.
    leaders: list[tuple[float, float, Callable[[], float]]] = field(default_factory=list)

    def start(self) -> None:
        """Call this after imports and servers, and before reading the data."""
        self.began = time.time()

    @property
    def deadline(self) -> float:
        return self.began + self.seconds

    def leads(self, valid: float) -> bool:
        return not self.leaders or valid < self.leaders[-1][1]

    def offer(self, valid: float, test: Callable[[], float], at: float | None = None) -> None:
        """A fit that was stopped by the deadline counts as ending on it."""
        if self.leads(valid):
            self.leaders.append((min((at or time.time()) - self.began, self.seconds), valid, test))

    def read(self, *parts: str) -> list[Rows]:
        """Text becomes train's categories, and classes become their places in sorted order."""
        frames = [pd.read_csv(self.data[part]) for part in ("train", *parts)]
        labels = [frame.pop(self.data["label"]).to_numpy() for frame in frames]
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

    def tester(self, predict: Callable[[pd.DataFrame], np.ndarray]) -> Callable[[], float]:
        def test() -> float:
            self._test: Rows = getattr(self, "_test", None) or self.read("test")[1]
            return self.loss(self._test[1], predict(self._test[0].copy()))

        return test


def main() -> None:
    heat = Heat(**json.loads(Path("heat.json").read_text()))
    import_module(f"benchmarks.race.{TUNERS[heat.tuner][0]}").race(heat)
    curve = [[round(at, 3), valid, test()] for at, valid, test in heat.leaders]
    Path("result.json").write_text(json.dumps({"curve": curve, "notes": heat.notes}))


if __name__ == "__main__":
    # A peer's threads may never end. The race ends its processes.
    try:
        main()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
