"""What the metric and the classes choose for the boosters."""

import numpy as np
import pandas as pd
import pytest

from coord import boosters
from coord.client import resolve
from coord.errors import InputError

OBJECTIVES = {
    "neg_mean_absolute_error": {"objective": "regression_l1"},
    "neg_median_absolute_error": {"objective": "regression_l1"},
    "quantile@0.2": {"objective": "quantile", "alpha": 0.2},
    "neg_mean_poisson_deviance": {"objective": "poisson"},
    "tweedie@1.2": {"objective": "tweedie", "tweedie_variance_power": 1.2},
    "tweedie@2": {"objective": "gamma"},
}


def amounts():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.normal(size=200), "y": rng.gamma(2, size=200)})


def resolved(table, data=None, **keys):
    return resolve({"data": {"train": table, "label": "y", **(data or {})}, **keys})


def untuned(study):
    return study.plan.training.choose({})[1]


@pytest.mark.parametrize("metric", OBJECTIVES)
def test_metric_chooses_the_objective_and_says_so(metric):
    study = resolved(amounts(), metric=metric)
    assert OBJECTIVES[metric].items() <= untuned(study).items()
    assert [note for note in study.notes if "params.objective overrules" in note]
    assert not [note for note in study.notes if note.is_warning]


def test_default_metric_leaves_the_boosters_alone():
    table = amounts()
    assert untuned(resolved(table)) == {}
    assert untuned(resolved(table.assign(y=table.y > 2))) == {}


@pytest.mark.parametrize("metric", ["mae", "rmsle", "mape"])
def test_named_objective_is_kept_with_a_warning(metric):
    study = resolved(amounts(), metric=metric, params={"objective": "regression"})
    training = study.plan.training
    assert untuned(study) == {"objective": "regression"}
    assert not training.log_labels and not training.relative_to
    assert [note for note in study.notes if note.is_warning and "will estimate the mean" in note]


def test_named_quantile_objective_takes_the_level_of_the_metric():
    study = resolved(amounts(), metric="quantile@0.3", params={"objective": "quantile"})
    assert untuned(study)["alpha"] == 0.3


def test_objective_of_absolute_error_is_scored_by_it():
    assert resolved(amounts(), params={"objective": "l1"}).plan.metric == "mae"


@pytest.mark.parametrize(
    ("metric", "label", "said"),
    [
        ("rmsle", -2, "rmsle needs labels of 0 or more, and one is -2"),
        ("gamma", 0, "gamma needs labels above 0, and one is 0"),
        ("tweedie@2", 0, "tweedie@2 needs labels above 0"),
        ("mape", 0, "mape needs labels other than 0"),
    ],
)
def test_label_outside_the_domain_is_refused(metric, label, said):
    table = amounts()
    table.loc[7, "y"] = label
    with pytest.raises(InputError, match=f"data.label: {said}"):
        resolved(table, metric=metric)


def test_exposure_that_is_no_logarithm_is_refused():
    table = amounts().assign(days=np.arange(200) % 50 * 7 + 1)
    with pytest.raises(InputError, match='a margin is a logarithm, and "days" reaches 344'):
        resolved(table, {"margin": "days"}, metric="poisson")


@pytest.mark.parametrize(
    ("model", "params", "weights"),
    [
        ("lightgbm", {"unbalance": True}, [1, 4]),
        ("lightgbm", {"neg_bagging_fraction": 0.25}, [0.25, 1]),
        ("lightgbm", {"is_unbalance": False}, []),
        ("xgboost", {"scale_pos_weight": 7}, [1, 7]),
        ("catboost", {"auto_class_weights": "SqrtBalanced"}, [1, 2]),
        ("catboost", {"class_weights": [2, 5]}, [2, 5]),
    ],
)
def test_class_weights_are_known_in_every_spelling(model, params, weights):
    table = amounts().assign(y=np.random.default_rng(1).permutation(200) < 40)
    assert resolved(table, model=model, params=params).plan.class_weights == weights


def test_job_with_a_monotone_constraint_stays_off_a_gpu_of_any_pool():
    gpu = {"lightgbm": {"device_type": "cuda"}}

    def device(table, **params):
        training = resolved(table, params=params, resources={"pool": "a100"}).plan.training
        return boosters.for_job(training, {}, gpu)[1].get("device_type")

    assert device(amounts(), monotone_constraints={"a": 1}) is None
    assert device(amounts(), num_leaves=8) == "cuda"
