"""A packaged model. It reads the files that lie beside this folder in a wheel or MLflow model."""

import gzip
import json
import os
from collections.abc import Mapping
from functools import cache
from importlib import import_module, resources
from typing import Any

import numpy as np

from . import decision, explaining
from .ensemble import Ensemble, Member
from .features.expansion import Expansion, read_arrays
from .forest.engine import Forest
from .forest.trees import Trees
from .heads import Head, Headed
from .intervals import Intervals
from .values import Encoder

_PACKAGE = str(__package__).rpartition(".")[0]


def _read(name: str) -> bytes:
    return (resources.files(_PACKAGE) / name).read_bytes()


def _load_headed(entry: Mapping[str, Any]) -> Headed:
    """Load a booster's model, for the engine or else for its own library."""
    content, head = gzip.decompress(_read(entry["file"])), Head(**entry["head"])
    if entry["is_trees"]:
        forest = Forest(Trees.load(content))
        return Headed(forest, head, forest.contributions)
    library = import_module(f"{_PACKAGE}.for_{entry['booster']}")
    contributions = library.explainer(content) if hasattr(library, "explainer") else None
    return Headed(library.load(content, entry["head"]), head, contributions)


def _load_member(entry: Mapping[str, Any]) -> Member[Headed]:
    expansion = None
    if entry["features_file"]:
        expansion = Expansion.from_arrays(read_arrays(_read(entry["features_file"])))
    return Member(entry["booster"], entry["weight"], _load_headed(entry), expansion=expansion)


class Model:
    """`rows` is a dict, a list of dicts, or a table such as a DataFrame, with train's columns."""

    def __init__(self) -> None:
        card = json.loads(_read("model.json"))
        self.task = card["task"]
        self.threshold = card["threshold"]
        self.classes = None if card["classes"] is None else np.array(card["classes"])
        self.encoding = card["encoding"]
        self._encoder = Encoder(self.encoding, card["decimal"])
        members = [_load_member(entry) for entry in card["members"]]
        scale, centre = card["calibration"]["scale"], card["calibration"]["centre"]
        self._ensemble = Ensemble(members, card["link"], scale, centre, os.cpu_count() or 1)
        self._intervals = None
        if card["intervals"]:
            models = [_load_headed(entry) for entry in card["intervals"]["models"]]
            self._intervals = Intervals(**card["intervals"] | {"models": models})

    def predict(self, rows: Any) -> np.ndarray:
        """Return each row's class, or its number."""
        return self._decide(self._scores(*self._encode(rows)))

    def predict_proba(self, rows: Any) -> np.ndarray:
        """Return, for each row, the probability of each of `classes`."""
        if self.classes is None:
            raise ValueError(f"A {self.task} model has no probabilities. Use predict().")
        return self._scores(*self._encode(rows))

    def predict_interval(self, rows: Any, level: float = 0.9) -> np.ndarray:
        """Return, for each row, the ends of an interval that holds that share of true values."""
        columns = self.predict_columns(rows, level)
        return np.column_stack([columns["lower"], columns["upper"]])

    def explain(self, rows: Any) -> dict[str, np.ndarray]:
        """Return `base` and `contribution_<column>`, which add up to each row's prediction."""
        sources = [column["name"] for column in self.encoding["features"]]
        sources += self.encoding.get("margin", ())
        x, margin = self._encode(rows)
        return explaining.by_column(self.task, self._ensemble, sources, x, margin, self.threshold)

    def predict_columns(self, rows: Any, interval: float | None = None) -> dict[str, np.ndarray]:
        """Return `prediction`, for classes `proba_<class>`, and any `lower` and `upper`."""
        x, margin = self._encode(rows)
        scores = self._scores(x, margin)
        columns = {"prediction": self._decide(scores)}
        if interval is not None:
            if not self._intervals:
                raise ValueError("interval: this model has none. Remove it.")
            columns["lower"], columns["upper"] = self._intervals.around(x, scores, interval)
        for place, name in enumerate(self.encoding["label"]["categories"] or ()):
            columns[f"proba_{name}"] = scores[:, place]
        return columns

    def _decide(self, scores: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return scores
        return np.asarray(self.classes[decision.chosen(scores, self.threshold)])

    def _scores(self, x: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        if self.classes is None:
            return self._ensemble.predict(x, margin) if len(x) else np.empty(0)
        if not len(x):
            return np.empty((0, len(self.classes)))
        return decision.by_class(self._ensemble.predict(x, margin))

    def _encode(self, rows: Any) -> tuple[np.ndarray, np.ndarray | None]:
        if isinstance(rows, list):
            return self._encoder.rows(rows)
        is_one_row = isinstance(rows, Mapping) and not any(map(np.ndim, rows.values()))
        if is_one_row:
            return self._encoder.rows([rows])
        return self._encoder.table(rows)


@cache
def load() -> Model:
    return Model()


def predict(rows: Any) -> np.ndarray:
    return load().predict(rows)


def predict_proba(rows: Any) -> np.ndarray:
    return load().predict_proba(rows)


def predict_interval(rows: Any, level: float = 0.9) -> np.ndarray:
    return load().predict_interval(rows, level)


def explain(rows: Any) -> dict[str, np.ndarray]:
    return load().explain(rows)
