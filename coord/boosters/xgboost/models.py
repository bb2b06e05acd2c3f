"""A trained XGBoost model: its predictions and its file."""

import json
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xgboost

from coord.boosters.xgboost import portable
from coord.boosters.xgboost.objectives import OBJECTIVES
from coord.errors import InputError
from coord.portable import links
from coord.portable.heads import Head

# Attributes that coord gives a model.
LOG_LABELS = "coord_log_labels"  # Its raw scores are log(1 + label).
INTERCEPT = "coord_intercept"  # In 64 bits. XGBoost's own base_score, and its sums, have 32.

# A model in UBJSON ends with the version that wrote it.
_LAST_FIELD = re.compile(rb"version\[#L\0{7}\x03i(.)i(.)i(.)}\Z", re.DOTALL)
_LAST_FIELD_BYTES = 40
_LINKS: dict[str, links.Link] = {
    "binary:logistic": "sigmoid",
    "reg:logistic": "sigmoid",
    "multi:softprob": "softmax",
    **dict.fromkeys(OBJECTIVES.on_log_scale, "exp"),
}


@dataclass(frozen=True)
class Fitted:
    booster: xgboost.Booster

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        intercept = self.booster.attr(INTERCEPT)
        if intercept:
            from_trees = self._predict(x, rounds, np.zeros(x.shape[0]))
            scores = from_trees + (float(intercept) if margin is None else margin)
        else:
            scores = self._predict(x, rounds, margin)
        if self.booster.attr(LOG_LABELS):
            return links.applied("expm1", scores)
        return scores

    def _predict(self, x: np.ndarray, rounds: int | None, margin: np.ndarray | None) -> np.ndarray:
        end = 0 if self._is_linear or not rounds else rounds  # To XGBoost, 0 is the last round.
        # In place, XGBoost 3.2 gets DART's sum wrong if there is a margin.
        if self._is_linear or (self._type == "dart" and margin is not None):
            types = self.booster.feature_types
            rows = xgboost.DMatrix(
                x, base_margin=margin, feature_types=types, enable_categorical=True
            )
            output = self.booster.predict(rows, validate_features=False, iteration_range=(0, end))
        else:
            output = self.booster.inplace_predict(x, iteration_range=(0, end), base_margin=margin)
        scores = np.asarray(output, dtype=np.float64)
        if scores.ndim == 2:  # 32-bit probabilities miss 1 by enough for scikit-learn to warn.
            return scores / scores.sum(axis=1, keepdims=True)
        return scores

    def cut(self, rounds: int | None) -> xgboost.Booster:
        booster = self.booster
        # A slice copies the trees, which may be most of a slot's memory.
        if rounds and rounds < booster.num_boosted_rounds() and not self._is_linear:
            return booster[:rounds]
        return booster

    def save(self, rounds: int | None = None) -> bytes:
        return bytes(self.cut(rounds).save_raw("ubj"))

    def gains(self) -> np.ndarray:
        gains = np.zeros(self.booster.num_features())
        importance = "weight" if self._is_linear else "total_gain"
        for name, gain in self.booster.get_score(importance_type=importance).items():
            gains[int(name.removeprefix("f"))] = np.abs(gain).sum()
        return gains

    @cached_property
    def _type(self) -> str:
        """The value of the parameter `booster`."""
        return str(json.loads(self.booster.save_config())["learner"]["gradient_booster"]["name"])

    @property
    def _is_linear(self) -> bool:
        """Whether it is a linear model, which has only its last round's weights."""
        return self._type == "gblinear"


def load(content: bytes, threads: int = 0) -> Fitted:
    last_field = _LAST_FIELD.search(content[-_LAST_FIELD_BYTES:])
    if not last_field:
        raise ValueError("it is not a whole XGBoost model")
    writer = [ord(number) for number in last_field.groups()]
    reader = [int(number) for number in xgboost.__version__.split(".")[:2]]
    # Later releases keep the weights of DART's trees where earlier ones do not look for them.
    if writer[:2] > reader and b"weight_drop" in content:
        version = ".".join(map(str, writer))
        raise InputError(
            f"XGBoost {version} wrote this DART model, and XGBoost {xgboost.__version__} would "
            f"misread it. Install xgboost=={version} here, and the same on every worker."
        )
    booster = xgboost.Booster(model_file=bytearray(content))
    booster.set_param({"nthread": threads, "device": "cpu"})
    return Fitted(booster)


def head(fitted: Fitted) -> Head:
    booster = fitted.booster
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    link = "expm1" if booster.attr(LOG_LABELS) else _LINKS.get(objective, "identity")
    exact = booster.attr(INTERCEPT)
    return Head(link, intercept=float(exact) if exact else _measured_intercept(booster))


def _measured_intercept(booster: xgboost.Booster) -> list[float]:
    """Return what a row's raw scores lose when it is given a margin of zero."""
    x = np.full((1, booster.num_features()), np.nan)
    row = xgboost.DMatrix(x, feature_types=booster.feature_types, enable_categorical=True)
    with_intercept = booster.predict(row, output_margin=True)[0].astype(float)
    from_zero = portable.from_zero(booster, x, with_intercept.size)
    without = booster.predict(from_zero, output_margin=True)[0]
    return (with_intercept - without).tolist()
