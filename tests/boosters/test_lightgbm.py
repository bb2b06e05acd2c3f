import lightgbm
import numpy as np
import pytest

from coord.boosters.lightgbm import models


@pytest.mark.parametrize("objective", models.BULK_OBJECTIVES)
def test_predictions_in_bulk_are_the_plain_ones(objective):
    x = np.random.default_rng(0).random((models.BULK_ROWS, 3))
    classes = 3 if objective == "multiclass" else 1
    params = {"objective": objective, "num_class": classes, "num_leaves": 3, "verbosity": -1}
    labels = (x[:, 0] * max(2, classes)).astype(int)
    rows = lightgbm.Dataset(x, labels + 1 if objective == "gamma" else labels)
    fitted = models.Fitted(lightgbm.train(params | {"learning_rate": 0.01}, rows, 200), 1)
    for rounds in None, 130:
        np.testing.assert_allclose(fitted.predict_in_bulk(x, rounds), fitted.predict(x, rounds))
