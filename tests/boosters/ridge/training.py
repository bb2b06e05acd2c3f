"""Train, save and load a ridge regression. A round is one step down its gradient."""

import io
from dataclasses import dataclass

import numpy as np

from coord.errors import InputError
from coord.portable.heads import Head

PREDICTS_EXACTLY = True
DEFAULTS = {"learning_rate": 0.2, "penalty": 0.0}


@dataclass(frozen=True)
class Fitted:
    by_round: list[np.ndarray]  # A slope for each feature, and last the intercept.

    def predict(self, x, rounds=None, margin=None):
        if np.isnan(x).any():
            raise InputError("ridge takes no missing values. Fill them.")
        weights = self.by_round[:rounds][-1]
        return x @ weights[:-1] + weights[-1]

    def save(self, rounds=None):
        buffer = io.BytesIO()
        np.savez(buffer, by_round=self.by_round[:rounds])
        return buffer.getvalue()

    def gains(self):
        return np.abs(self.by_round[-1][:-1])


class Fit:
    def __init__(self, params, sets):
        self._params = params
        self._train, *self._valid = sets
        self._weights = np.zeros(self._train.x.shape[1] + 1)
        self.fitted = Fitted([])

    def step(self):
        rows, slopes = self._train, self._weights[:-1]
        errors = rows.x @ slopes + self._weights[-1] - rows.y
        design = np.column_stack([rows.x, np.ones(len(errors))])
        gradient = np.average(design * errors[:, None], axis=0, weights=rows.weight)
        gradient[:-1] += self._params["penalty"] * slopes
        if np.abs(gradient).max() < 1e-4:
            return False
        self._weights = self._weights - self._params["learning_rate"] * gradient
        self.fitted.by_round.append(self._weights)
        return True

    def predict(self):
        return [self.fitted.predict(rows.x) for rows in self._valid]


def aliases():
    return {name: name for name in DEFAULTS}


def complete(training, params):
    return DEFAULTS | params


def refusal(training, params, sample):
    return "the penalty is negative" if params.get("penalty", 0) < 0 else None


def binning(training, params):
    return None


def bin(training, params, sets, threads):
    return sets


def start(params, binned, model, threads, seed):
    return Fit(params, binned)


def load(content, threads=0):
    return Fitted(list(np.load(io.BytesIO(content))["by_round"]))


def head(fitted):
    return Head("identity")
