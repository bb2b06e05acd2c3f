"""A floor under the default model's test loss, on tables whose noise is known.

No model can score better than the noise, so a loss is judged by how far it lies above that. Each
table has a signal that plain trees learn slowly and one kind of generated feature learns fast.
"""

from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import coord
from coord.training import descent
from tests.support.studio import Studio

pytestmark = pytest.mark.slow

TRAIN_ROWS, TEST_ROWS = 1000, 5000
ROWS = TRAIN_ROWS + TEST_ROWS
TRAIN, TEST = slice(TRAIN_ROWS), slice(TRAIN_ROWS, None)
# Of default LightGBM's excess loss, the blend has about 0.2, and over 0.6 without its features.
LARGEST_SHARE = 0.35


class Table(NamedTuple):
    features: pd.DataFrame
    labels: np.ndarray
    truth: np.ndarray  # Each row's true mean, or its classes' true probabilities.

    @property
    def has_classes(self):
        return self.truth.ndim == 2

    def loss_of(self, predictions):
        metric = metrics.log_loss if self.has_classes else metrics.root_mean_squared_error
        return metric(self.labels[TEST], predictions)

    def excess_loss(self, model):
        """Return how far a model's test loss lies above the noise."""
        predict = model.predict_proba if self.has_classes else model.predict
        return self.loss_of(predict(self.features[TEST])) - self.loss_of(self.truth[TEST])


def numbers(rng, count):
    return pd.DataFrame(rng.normal(size=(ROWS, count)), columns=[f"x{n}" for n in range(count)])


def draw_classes(rng, probabilities):
    return rng.multinomial(1, probabilities).argmax(axis=1)


def regression(rng):
    """Return a label that follows a sum of many columns, which `features.network` finds."""
    features = numbers(rng, 10)
    mean = np.abs(features.to_numpy() @ rng.normal(size=10))
    return Table(features, mean + rng.normal(scale=0.5, size=ROWS), mean)


def binary(rng):
    """Return two classes that a pair of categories decides, which `features.crosses` finds."""
    shop, item = rng.integers(10, size=(2, ROWS))
    names = np.array(list("abcdefghij"))
    features = numbers(rng, 4)
    features["shop"] = pd.Categorical(names[shop])
    features["item"] = pd.Categorical(names[item])
    positive = expit(rng.choice([-2.5, 2.5], size=(10, 10))[shop, item])
    probabilities = np.column_stack([1 - positive, positive])
    return Table(features, draw_classes(rng, probabilities), probabilities)


def multiclass(rng):
    """Return three classes that take turns along a ratio, which `features.arithmetic` finds."""
    features = np.exp(numbers(rng, 4) / 2)
    angle = 6 * np.log(features.x0 / features.x1).to_numpy()
    phases = 2 * np.pi * np.arange(3) / 3
    probabilities = softmax(3 * np.cos(angle[:, None] - phases), axis=1)
    return Table(features, draw_classes(rng, probabilities), probabilities)


def default_lightgbm(table):
    kind = lightgbm.LGBMClassifier if table.has_classes else lightgbm.LGBMRegressor
    return kind(verbose=-1, n_jobs=1).fit(table.features[TRAIN], table.labels[TRAIN])


def default_model(table, trials, tmp_path):
    train = table.features[TRAIN].assign(y=table.labels[TRAIN])
    study = {"data": {"train": train, "label": "y", "folds": 3}, "search": {"max_budget": 100}}
    _, folder = Studio(tmp_path, study, steps=descent.STEPS).run(trials)
    return coord.load_model(folder)


# The trials just reach the portfolio's first member with the table's kind of feature.
@pytest.mark.parametrize(("make_table", "trials"), [(regression, 5), (binary, 10), (multiclass, 4)])
def test_default_model_has_far_less_excess_loss_than_lightgbm(tmp_path, make_table, trials):
    table = make_table(np.random.default_rng(0))
    ours = table.excess_loss(default_model(table, trials, tmp_path))
    assert ours < LARGEST_SHARE * table.excess_loss(default_lightgbm(table))
