"""A trained LightGBM model: its predictions and its file."""

from dataclasses import dataclass, field
from functools import cached_property

import lightgbm
import numpy as np

from coord.boosters.lightgbm import compat
from coord.boosters.lightgbm.objectives import OBJECTIVES
from coord.boosters.lightgbm.parameters import is_forest
from coord.portable import links
from coord.portable.heads import Head
from coord.portable.values import LARGEST
from coord.schema import Config

FEW_ROWS = 8  # Waking other threads would take longer than these do.

# coord marks a saved model with lines that LightGBM passes over, just before its last line.
LAST_LINE = b"pandas_categorical:"
BOUNDED = b"coord: linear leaves are bounded\n"
LOG_LABELS = b"coord: raw scores are log(1 + label)\n"
_WRITER = f"coord: written by LightGBM {lightgbm.__version__}\n".encode()  # Its own says only v4.
_MARKED_BYTES = 200  # The end of the file that holds those lines.


@dataclass(frozen=True)
class Fitted:
    booster: lightgbm.Booster
    threads: int
    is_bounded: bool = True  # Whether linear leaves hold each feature to train's range.
    has_log_labels: bool = False
    content: bytes | None = field(default=None, repr=False)  # The file that it was loaded from.

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        threads = 1 if x.shape[0] < FEW_ROWS else self.threads
        options: Config = {"num_iteration": rounds or -1, "n_jobs": threads}
        if self.has_linear_leaves:
            x = self.bounded(x)
        if margin is None and not self.has_log_labels:
            return np.asarray(self.booster.predict(x, **options))
        raw = np.asarray(self.booster.predict(x, raw_score=True, **options))
        return self._linked(raw, margin)

    def save(self, rounds: int | None = None) -> bytes:
        content = compat.model_text(self.booster, rounds or self.booster.current_iteration())
        marks = [_WRITER]
        if self.is_bounded and self.has_linear_leaves:
            marks.append(BOUNDED)
        if self.has_log_labels:
            marks.append(LOG_LABELS)
        body, last_line, rest = content.rpartition(LAST_LINE)
        return b"".join([body, *marks, last_line, rest])

    def gains(self) -> np.ndarray:
        return self.booster.feature_importance("gain")

    @property
    def has_linear_leaves(self) -> bool:
        return bool(self.booster.params.get("linear_tree"))

    def bounded(self, x: np.ndarray) -> np.ndarray:
        """Return the rows with each number held to train's range, so that no leaf extrapolates.

        A model whose file lacks the mark keeps its predictions: only infinities are held.
        """
        lows, highs = self.bounds
        clipped = np.clip(x, lows, highs)
        if self.is_bounded:
            return clipped
        return np.where(np.abs(x) >= LARGEST, clipped, x)

    @cached_property
    def bounds(self) -> list[list[float]]:
        """Each feature's least value in train, and then each one's greatest."""
        by_name = self.booster.dump_model(1)["feature_infos"]
        ranges = [by_name.get(name, {}) for name in self.booster.feature_name()]
        lows = [feature.get("min_value", 0) for feature in ranges]
        highs = [feature.get("max_value", 0) for feature in ranges]
        return [lows, highs]

    @cached_property
    def link(self) -> links.Link:
        objective = self.booster.params["objective"]
        if self.booster.num_model_per_iteration() > 1:
            return "softmax"
        if self.has_log_labels:
            return "expm1"
        if objective == "cross_entropy_lambda":
            return "softplus"
        if objective in OBJECTIVES.by_task["binary"]:
            return "sigmoid"
        if objective in OBJECTIVES.on_log_scale:
            return "exp"
        if str(self.booster.params.get("reg_sqrt")).lower() in ("true", "1"):
            return "square"
        return "identity"

    @cached_property
    def steepness(self) -> float:
        """What the raw scores are multiplied by before the link."""
        return float(self.booster.params.get("sigmoid", 1)) if self.link == "sigmoid" else 1

    def _linked(self, raw: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        """Return predictions from raw scores. LightGBM takes a margin only to train."""
        if margin is not None:
            raw = raw + margin
        if self.steepness != 1:
            raw = self.steepness * raw
        return links.applied(self.link, raw)


def load(content: bytes, threads: int = 0) -> Fitted:
    if b"\0" in content or b"\nend of parameters" not in content:
        raise ValueError("it is not a whole LightGBM model")
    booster = lightgbm.Booster(model_str=content.decode())
    marks = content[-_MARKED_BYTES:]
    return Fitted(
        booster,
        threads,
        is_bounded=BOUNDED in marks,
        has_log_labels=LOG_LABELS in marks,
        content=content,
    )


def head(fitted: Fitted) -> Head:
    share = 1 / fitted.booster.current_iteration() if is_forest(fitted.booster.params) else 1
    bounds = fitted.bounds if fitted.has_linear_leaves and fitted.is_bounded else None
    return Head(fitted.link, fitted.steepness, share, bounds=bounds)
