"""Thresholds, intervals and free text, with the real engines in this process."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import coord
from coord.client import resolve
from coord.errors import InputError
from coord.outputs import packages
from coord.outputs.packages import as_wheel
from coord.state import views
from tests.support.studio import Studio

pytestmark = pytest.mark.slow

BLEND = {"search": {"max_budget": 40}}
ONE = {"search": {"algorithm": "hyperband", "min_budget": 20, "max_budget": 60}}
both = pytest.mark.parametrize("keys", [BLEND, ONE], ids=["blend", "one model"])


def finished(tmp_path, data, keys, trials=3):
    studio = Studio(tmp_path, {"data": {"label": "y"} | data} | keys)
    state, path = studio.run(trials)
    assert state.phase == "finished" and not state.failed(), state.ended
    return views.summary(state, 0), coord.load_model(path), studio


def rare(rows, seed):
    """About 4% are fraud, which sorts first. Its true probability is known."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    chance = 1 / (1 + np.exp(4.2 - 1.3 * table.a - 0.8 * table.b))
    return table.assign(y=np.where(rng.random(rows) < chance, "fraud", "ok")), chance


@both
@pytest.mark.parametrize(
    ("name", "theirs"),
    [("F1", metrics.f1_score), ("matthews_corrcoef", metrics.matthews_corrcoef)],
)
def test_threshold_is_tuned_for_the_metric_and_ships(tmp_path, keys, name, theirs):
    (train, _), (test, _) = rare(4000, 0), rare(6000, 1)
    info, model, _ = finished(tmp_path, {"train": train, "test": test}, keys | {"metric": name})
    assert model.classes[1] == ("fraud" if name == "F1" else "ok")

    def score(**options):
        return theirs(test.y == "fraud", model.predict(test, **options) == "fraud")

    assert score() == pytest.approx(info.best.metrics["test"][info.metric])
    assert score() > 1.3 * score(threshold=0.5) and model.threshold == info.threshold
    assert info.expected.low - 0.04 < score() < info.expected.high + 0.04


def test_costs_put_the_threshold_near_the_ratio_that_theory_gives(tmp_path):
    costs = {"final": {"costs": {"false_positive": 1, "false_negative": 19}}}
    data = {"train": rare(8000, 0)[0], "test": (test := rare(3000, 1)[0])}
    info, model, _ = finished(tmp_path, data, BLEND | costs)
    assert 0.025 < model.threshold < 0.09  # 1 / (1 + 19)
    said, is_fraud = model.predict(test) == "fraud", test.y == "fraud"
    cost = (said & ~is_fraud).mean() + 19 * (~said & is_fraud).mean()
    assert info.best.metrics["test"]["cost"] == pytest.approx(cost)
    assert info.best.metrics["test"]["recall"] == pytest.approx(said[is_fraud].mean())


def noisy(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.normal(size=rows), "kind": rng.choice(["calm", "wild"], rows)})
    return table.assign(y=table.a + rng.normal(size=rows) * np.where(table.kind == "wild", 2, 0.3))


@both
def test_intervals_cover_and_are_wider_where_rows_are_harder(tmp_path, keys):
    _, model, _ = finished(tmp_path, {"train": noisy(4000, 0)}, keys)
    test = noisy(5000, 1)
    for level in 0.5, 0.9:
        lower, upper = model.predict_interval(test, level).T
        assert ((lower <= test.y) & (test.y <= upper)).mean() == pytest.approx(level, abs=0.04)
    widths = pd.Series(upper - lower).groupby(test.kind).mean()
    assert widths.wild > 3 * widths.calm
    assert widths.mean() < 2 * np.quantile(np.abs(test.y - model.predict(test)), 0.9)
    with pytest.raises(InputError, match="too few rows were held out"):
        model.predict_interval(test, 0.99999)


def reviews(rows, seed, is_noise=False):
    rng = np.random.default_rng(seed)
    filler = [f"word{n}" for n in range(300)]
    y = rng.integers(2, size=rows)
    telling = np.where(rng.random(rows) < 0.9, y, 1 - y) * 20 + rng.integers(20, size=rows)
    texts = [" ".join([*rng.choice(filler, 8), f"Tell{word}!"]) for word in telling]
    return pd.DataFrame({"review": texts, "y": rng.permutation(y) if is_noise else y})


def test_free_text_becomes_features_that_a_wheel_and_a_dict_get_too(tmp_path):
    test = reviews(400, 1)
    test.loc[0, "review"] = None
    info, model, studio = finished(tmp_path, {"train": reviews(900, 2), "test": test}, BLEND)
    assert not [note for note in studio.resolved.notes if note.is_warning]
    assert (model.predict(test) == test.y).mean() > 0.85
    assert info.expected.value == pytest.approx(info.best.metrics["test"]["logloss"], rel=0.2)
    shares, held = model.predict_proba(test), studio.data.validation
    assert model.predict_proba(test[:50].to_dict("records")) == pytest.approx(shares[:50])
    wheel = packages.write(model, held, "python", tmp_path, "reviews")[0]
    assert as_wheel.predict(wheel, test)[1] == pytest.approx(shares)
    assert list(model.explain(test[:3])) == ["base", "contribution_review"]
    with pytest.raises(InputError, match='ONNX cannot hold the free text in "review"'):
        packages.write(model, held, "onnx", tmp_path, "reviews")


@pytest.mark.parametrize("seed", [0, 1])
def test_text_earns_nothing_on_labels_that_are_noise(tmp_path, seed):
    info, *_ = finished(tmp_path, {"train": reviews(900, seed, True)}, BLEND)
    assert info.expected.value == pytest.approx(info.expected.constant) and info.best.value > 0.675


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"metric": "rmse", "params": {"objective": "quantile"}}, "estimate the 0.9 quantile"),
        ({"metric": "quantile@0.8", "params": {"alpha": 0.6}}, "estimate the 0.6 quantile"),
        ({"metric": "quantile@0.8"}, None),
        ({"metric": "mae", "params": {"objective": "l1"}}, None),
        ({"params": {"objective": "quantile"}}, None),
        ({}, None),
    ],
)
def test_metric_and_objective_that_disagree_are_warned_of(keys, said):
    notes = resolve({"data": {"train": noisy(200, 0), "label": "y"}} | keys).notes
    warnings = [note for note in notes if note.is_warning]
    assert [said in one for one in warnings] == [True] * bool(said)


def test_scorer_of_scikit_learn_is_a_metric(tmp_path):
    data = {"train": noisy(400, 0), "test": (test := noisy(200, 1))}
    info, model, _ = finished(tmp_path, data, ONE | {"metric": "neg_median_absolute_error"}, 1)
    expected = -metrics.median_absolute_error(test.y, model.predict(test))
    assert (info.direction, info.best.metrics["test"][info.metric]) == (
        "max",
        pytest.approx(expected),
    )
