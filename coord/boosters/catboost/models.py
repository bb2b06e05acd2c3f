"""A trained CatBoost model, and the state from which its training goes on."""

import base64
import json
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import catboost
import numpy as np

from coord.boosters.catboost import pools
from coord.boosters.catboost.objectives import OBJECTIVES
from coord.portable import links
from coord.portable.heads import Head
from coord.schema import require_format

RAW = "RawFormulaVal"
ALL_CORES = -1
SNAPSHOT_FORMAT = 1
# Keys that coord puts in a model's metadata.
SNAPSHOT_KEY = "coord_snapshot"
LOG_LABELS = "coord_log_labels"  # Its raw scores are log(1 + label).


@dataclass(frozen=True)
class Snapshot:
    """CatBoost's own state of a fit, which holds each row's score under its ordered statistics.

    A model alone scores its train rows with statistics that include their own labels, so trees
    that were added to it would be fitted to errors that are too small.
    """

    content: bytes
    rounds: int
    setting: str  # A hash of the release and the options. CatBoost takes it back only with those.

    def text(self) -> str:
        content = base64.b64encode(self.content).decode()
        return json.dumps(vars(self) | {"format": SNAPSHOT_FORMAT, "content": content})

    @classmethod
    def parse(cls, text: str) -> "Snapshot":
        raw = json.loads(text)
        require_format(raw["format"], SNAPSHOT_FORMAT, "A checkpoint")
        return cls(base64.b64decode(raw["content"]), raw["rounds"], raw["setting"])


def link_of(objective: str) -> links.Link:
    if objective in OBJECTIVES.by_task["multiclass"]:
        return "softmax"
    if objective in OBJECTIVES.by_task["binary"]:
        return "sigmoid"
    if objective in OBJECTIVES.on_log_scale:
        return "exp"
    return "identity"


def linked(link: links.Link, raw: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
    """Return the predictions for those raw scores."""
    return links.applied(link, raw if margin is None else raw + margin)


@dataclass(frozen=True)
class Fitted:
    model: catboost.CatBoost
    rounds: int  # `model` may have been trained further.
    threads: int
    snapshot: Snapshot | None = None

    @cached_property
    def link(self) -> links.Link:
        metadata = self.model.get_metadata()
        if metadata.get(LOG_LABELS):
            return "expm1"
        return link_of(json.loads(metadata["params"])["loss_function"]["type"])

    @cached_property
    def columns(self) -> list[int]:
        """Where each of the model's features is in a row."""
        return [int(name.removeprefix("f")) for name in self.model.feature_names_]

    def _within(self, rounds: int | None) -> int:
        return min(rounds or self.rounds, self.rounds)

    def pool(self, x: np.ndarray) -> catboost.Pool:
        categorical = [self.columns[place] for place in self.model.get_cat_feature_indices()]
        return pools.unlabelled(x, categorical, self.threads)

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        raw = self.model.predict(self.pool(x), RAW, 0, self._within(rounds), self.threads)
        return linked(self.link, raw, margin)

    def _cut(self, rounds: int | None) -> catboost.CatBoost:
        model = self.model.copy()
        model.shrink(self._within(rounds))
        return model

    def save(self, rounds: int | None = None) -> bytes:
        """Return its file. Only a whole model can be trained further, and has the snapshot."""
        model = self._cut(rounds)
        if self.snapshot and not rounds:
            model.get_metadata()[SNAPSHOT_KEY] = self.snapshot.text()
        with tempfile.TemporaryDirectory(prefix="coord-") as folder:
            path = Path(folder, "model.cbm")
            model.save_model(path)
            return path.read_bytes()

    def gains(self) -> np.ndarray:
        """Return how far each feature's splits move the prediction. CatBoost keeps no gains."""
        changes = self._cut(None).get_feature_importance(
            type="PredictionValuesChange", thread_count=self.threads
        )
        return np.asarray(np.nan_to_num(changes)[np.argsort(self.columns)])


def load(content: bytes, threads: int = 0) -> Fitted:
    model = catboost.CatBoost().load_model(blob=content)
    snapshot = None
    text = model.get_metadata().get(SNAPSHOT_KEY)
    if text:
        snapshot = Snapshot.parse(text)
        del model.get_metadata()[SNAPSHOT_KEY]
    return Fitted(model, model.tree_count_, threads or ALL_CORES, snapshot)


def head(fitted: Fitted) -> Head:
    return Head(fitted.link)
