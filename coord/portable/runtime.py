"""A packaged model. It reads the files that lie beside this folder in a wheel or MLflow model."""

import gzip
import json
from collections.abc import Mapping
from functools import cache
from importlib import import_module, resources
from typing import Any

import numpy as np

from . import decision, links
from .ensemble import Ensemble, Member
from .features.expansion import Expansion, read_arrays
from .values import Encoder

_PACKAGE = str(__package__).rpartition(".")[0]


def _read(name: str) -> bytes:
    return (resources.files(_PACKAGE) / name).read_bytes()


class _Booster:
    """A member's model, run by its booster's library. Its file is cut at the last round."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        library = import_module(f"{_PACKAGE}.for_{entry['booster']}")
        self._head = entry["head"]
        self._raw_scores = library.load(gzip.decompress(_read(entry["file"])), self._head)

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        head = self._head
        start = head["intercept"] if margin is None else margin
        raw = self._raw_scores(x) * head["share"] + start
        return links.applied(head["link"], head["steepness"] * raw)

    predict_in_bulk = predict


def _load_member(entry: Mapping[str, Any]) -> Member[_Booster]:
    expansion = None
    if entry["features_file"]:
        expansion = Expansion.from_arrays(read_arrays(_read(entry["features_file"])))
    return Member(entry["booster"], entry["weight"], _Booster(entry), expansion=expansion)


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
        calibration = card["calibration"]
        self._ensemble = Ensemble(
            members, card["link"], calibration["scale"], calibration["centre"]
        )

    def predict(self, rows: Any) -> np.ndarray:
        """Return each row's class, or its number."""
        return self._decide(self._scores(rows))

    def predict_proba(self, rows: Any) -> np.ndarray:
        """Return, for each row, the probability of each of `classes`."""
        if self.classes is None:
            raise ValueError(f"A {self.task} model has no probabilities. Use predict().")
        return self._scores(rows)

    def predict_columns(self, rows: Any) -> dict[str, np.ndarray]:
        """Return `prediction` and, for classes, `proba_<class>`."""
        scores = self._scores(rows)
        columns = {"prediction": self._decide(scores)}
        for place, name in enumerate(self.encoding["label"]["categories"] or ()):
            columns[f"proba_{name}"] = scores[:, place]
        return columns

    def _decide(self, scores: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return scores
        return np.asarray(self.classes[decision.chosen(scores, self.threshold)])

    def _scores(self, rows: Any) -> np.ndarray:
        x, margin = self._encode(rows)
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
