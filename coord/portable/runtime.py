"""A packaged model. `model.json` beside this file says what its members are."""

import gzip
import json
from collections.abc import Mapping
from functools import cache
from importlib import import_module, resources
from typing import Any

import numpy as np

from coord.portable import decision, links
from coord.portable.values import Encoder

LEAST = 1e-12  # No member's certainty may outvote all the others.


def _read(name: str) -> bytes:
    return (resources.files(str(__package__)) / name).read_bytes()


class _Member:
    def __init__(self, about: Mapping[str, Any]) -> None:
        self.weight, self._about, self._expansion = about["weight"], about, None
        library = import_module(f"{__package__}.for_{about['booster']}")
        self._raw = library.load(gzip.decompress(_read(about["file"])), about)
        if about["features"]:
            self._expansion = import_module(f"{__package__}.expansion").load(
                _read(about["features"])
            )

    def predict(self, x: np.ndarray, margin: Any) -> np.ndarray:
        x, margin = self._expansion.apply(x, margin) if self._expansion else (x, margin)
        about = self._about
        raw = self._raw(x) * about["share"] + (about["intercept"] if margin is None else margin)
        return links.applied(about["link"], about["steepness"] * raw)


class Model:
    """`rows` is a dict, a list of dicts, or a table such as a DataFrame, with train's columns."""

    def __init__(self) -> None:
        about = json.loads(_read("model.json"))
        self.task, self.threshold, self._blend = about["task"], about["threshold"], about["blend"]
        self.classes = None if about["classes"] is None else np.array(about["classes"])
        self.encoding = about["encoding"]
        self._names = self.encoding["label"]["categories"]
        self._encoder = Encoder(self.encoding, about["decimal"])
        self._members = list(map(_Member, about["members"]))

    def predict(self, rows: Any) -> np.ndarray:
        """Each row's class, or its number."""
        return self._decided(self._scores(rows))

    def predict_proba(self, rows: Any) -> np.ndarray:
        """For each row, the probability of each of `classes`."""
        if self.classes is None:
            raise ValueError(f"A {self.task} model has no probabilities. Use predict().")
        return self._scores(rows)

    def predict_columns(self, rows: Any) -> dict[str, np.ndarray]:
        """`prediction` and, for classes, `proba_<class>`."""
        scores = self._scores(rows)
        shares = {f"proba_{name}": scores[:, at] for at, name in enumerate(self._names or ())}
        return {"prediction": self._decided(scores), **shares}

    def _decided(self, scores: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return scores
        return np.asarray(self.classes[decision.chosen(scores, self.threshold)])

    def _scores(self, rows: Any) -> np.ndarray:
        if isinstance(rows, Mapping) and not any(map(np.ndim, rows.values())):
            rows = [rows]
        x, margin = (self._encoder.rows if isinstance(rows, list) else self._encoder.table)(rows)
        if not len(x):
            return np.empty(0 if self.classes is None else (0, len(self.classes)))
        each = (one.weight * self._to_average(one.predict(x, margin)) for one in self._members)
        scores = np.asarray(sum(each))
        if blend := self._blend:
            scores = blend["scale"] * scores + (1 - blend["scale"]) * np.array(blend["centre"])
            scores = links.applied(blend["link"], scores)
        return np.column_stack([1 - scores, scores]) if self.task == "binary" else scores

    def _to_average(self, predictions: np.ndarray) -> np.ndarray:
        """A blend averages classes' log-odds."""
        if not self._blend or self.classes is None:
            return predictions
        if self.task == "multiclass":
            return np.asarray(np.log(np.maximum(predictions, LEAST)))
        sure = np.clip(predictions, LEAST, 1 - LEAST)
        return np.asarray(np.log(sure / (1 - sure)))


@cache
def load() -> Model:
    return Model()


def predict(rows: Any) -> np.ndarray:
    return load().predict(rows)


def predict_proba(rows: Any) -> np.ndarray:
    return load().predict_proba(rows)
