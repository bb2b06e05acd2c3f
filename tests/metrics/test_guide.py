"""The metric by which fits stop and members are chosen."""

import pytest

from coord.client import resolve
from coord.metrics import scoring
from tests.support import samples


@pytest.mark.parametrize(
    ("keys", "data", "guide"),
    [
        ({"metric": "auc"}, {}, "logloss"),
        ({"metric": "average_precision"}, {}, "logloss"),
        ({"metric": "auc"}, {"time": "day"}, "auc"),  # Later rows may have other shares of classes.
        ({"metric": "auc", "model": "lightgbm"}, {}, "auc"),
        ({"metric": "brier"}, {}, "brier"),
    ],
)
def test_default_blend_goes_by_log_loss_for_a_metric_of_order(keys, data, guide):
    frame = samples.frame("binary", 400, 0).assign(day=range(400))
    plan = resolve({"data": {"train": frame, "label": "y", "keep": ["day"], **data}, **keys}).plan
    assert scoring.guide(plan).metric == guide
