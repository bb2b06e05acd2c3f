"""A model is good at its study's metric, with the real engines in this process."""

import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import coord
from coord import boosters
from coord.client import resolve
from coord.portable import links
from coord.schema.recipes import Wanted
from coord.state import views
from coord.training.generation import Generator
from tests.support.studio import BOOSTED, Studio, tuned

ONE = {"final": {"ensemble": 1}}


def finished(tmp_path, train, trials=1, data=None, **keys):
    data = {"train": train, "label": "y", "split": "random", **(data or {})}
    state, path = Studio(tmp_path, {"data": data, **keys}).run(trials)
    assert state.phase == "finished" and not state.failed(), state.ended
    return views.summary(state, 0), coord.load_model(path)


def lognormal(rows, seed):
    """The logarithm of the label is normal, with the mean 5 + a and the deviation 1."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.uniform(-1, 1, rows)})
    return table.assign(y=np.exp(5 + table.a + rng.normal(size=rows)))


# For each metric, the logarithm of the best prediction over the median.
BEST = {"mae": 0, "rmsle": 0, "mape": -1, "quantile@0.9": 1.28, "poisson": 0.5, "gamma": 0.5}


@pytest.mark.parametrize("model", BOOSTED)
@pytest.mark.parametrize("metric", BEST)
def test_one_model_estimates_what_is_best_for_the_metric(tmp_path, model, metric):
    keys = {"model": model, "metric": metric, "search": {"algorithm": "none", "max_budget": 60}}
    test = lognormal(300, 1)
    data = {"valid": lognormal(1000, 2), "test": test}
    params = {"learning_rate": 0.15, "max_depth": 2}
    info, fitted = finished(tmp_path, lognormal(1500, 0), 1, data, params=params, **keys, **ONE)
    predicted = fitted.predict(test)
    assert np.median(np.log(predicted) - 5 - test.a) == pytest.approx(BEST[metric], abs=0.2)
    score = coord.metrics.named(metric).score(test.y.to_numpy(), predicted)
    assert info.best.metrics["test"][metric] == pytest.approx(score, rel=1e-5)


@pytest.mark.parametrize("model", BOOSTED)
def test_fit_on_log_labels_goes_on_from_its_saved_model(model):
    found = resolve(
        {"data": {"train": lognormal(300, 0), "label": "y"}, "metric": "rmsle", "model": model}
        | ONE
    )
    training, train, held = found.plan.training, found.dataset.train, found.dataset.validation
    params = boosters.for_job(training, {}, {})[1]
    binned, saved = boosters.bin(model, training, params, [train, held], 1), None
    for _ in range(2):
        fit = boosters.start(model, params, [binned], saved, 1, 0)
        assert fit.step()
        saved = fit.fitted.save()
        loaded = boosters.load(model, saved)
        assert loaded.predict(held.x) == pytest.approx(fit.predict()[0], rel=1e-5)
        assert np.log(loaded.predict(held.x)).mean() == pytest.approx(5, abs=0.3)
    assert boosters.head(model, loaded).link == "expm1"


@pytest.mark.parametrize("wanted", [Wanted(linear="start"), Wanted(network=True)])
@pytest.mark.parametrize("metric", ["poisson", "rmsle", "quantile@0.9"])
def test_member_starts_on_the_scale_of_its_objective(metric, wanted):
    found = resolve({"data": {"train": lognormal(1500, 0), "label": "y"}, "metric": metric})
    training, train = found.plan.training, found.dataset.train
    start = Generator(training, train, (train, train), {}, 1).expand(wanted).rows.margin
    ratios = links.applied(boosters.link_of(training), start) / np.exp(5 + train.x[:, 0])
    assert np.median(np.log(ratios)) == pytest.approx(BEST[metric], abs=0.25)


def test_blend_of_a_quantile_covers_that_share(tmp_path):
    keys = {"metric": "quantile@0.8", "search": {"max_budget": 60}}
    _, fitted = finished(tmp_path, lognormal(1500, 0), 2, {"folds": 3}, **keys)
    test = lognormal(4000, 1)
    assert np.mean(test.y <= fitted.predict(test)) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("model", BOOSTED)
@pytest.mark.parametrize("rate", [0.002, 300])
def test_exposure_multiplies_a_count_at_any_rate(tmp_path, model, rate):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1, 10, 600) * (1000 if rate < 1 else 1)
    table = pd.DataFrame({"a": rng.integers(2, size=600), "log_exposure": np.log(exposure)})
    mean = rate * exposure * (1 + table.a)
    keys = {"model": model, "metric": "poisson", "search": {"algorithm": "none", "max_budget": 150}}
    keys["params"] = {"learning_rate": 0.2, "max_depth": 1}
    train = table.assign(y=rng.poisson(mean))
    _, fitted = finished(tmp_path, train, 1, {"margin": "log_exposure"}, **keys, **ONE)
    assert fitted.predict(table) == pytest.approx(mean, rel=0.1)


@pytest.mark.parametrize("metric", ["rmsle", "mape", "poisson"])
def test_script_trains_the_same_model(tmp_path, metric):
    data = {"train": lognormal(400, 0), "label": "y"}
    if metric == "poisson":
        data["train"]["exposure"] = np.log(np.arange(400) % 5 + 1)
        data["margin"] = "exposure"
    study = tuned(tmp_path, data, metric=metric)
    [(_, again)] = runpy.run_path(study.folder / "reproduce.py")["models"]
    rows = study.data.validation
    ours, raw = study.model().raw(rows.x, rows.margin), again.predict(rows.x, raw_score=True)
    if metric == "poisson":  # The two differ by the rate, which is the same for every row.
        assert np.ptp(np.log(ours) - rows.margin - raw) < 1e-9 < np.ptp(raw)
    else:
        assert ours == pytest.approx(np.expm1(raw) if metric == "rmsle" else raw)


def unequal(rows, seed, shares=(0.88, 0.08, 0.04)):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=shares)
    return pd.DataFrame({"a": rng.normal(y == 1), "b": rng.normal(y == 2), "y": y})


@pytest.mark.parametrize("keys", [{}, ONE], ids=["blend", "one model"])
def test_several_classes_get_a_rule_that_ships(tmp_path, keys):
    test = unequal(6000, 1)
    keys = keys | {"metric": "balanced_accuracy", "search": {"max_budget": 40}}
    info, fitted = finished(tmp_path, unequal(2500, 0), 1, {"test": test, "folds": 3}, **keys)
    score = metrics.balanced_accuracy_score(test.y, fitted.predict(test).astype(int))
    most_probable = fitted.predict_proba(test).argmax(axis=1)
    assert score > metrics.balanced_accuracy_score(test.y, most_probable) + 0.1
    assert score == pytest.approx(info.best.metrics["test"]["balanced_accuracy"])
    assert score == pytest.approx(info.expected.value, abs=0.06)


@pytest.mark.parametrize(
    "keys",
    [
        {"params": {"is_unbalance": True}, "final": {"ensemble": "auto"}},
        {"model": "xgboost", "params": {"scale_pos_weight": 50}, **ONE},
        {"model": "catboost", "params": {"auto_class_weights": "Balanced"}, **ONE},
    ],
    ids=BOOSTED,
)
def test_class_weights_find_the_rare_class(tmp_path, keys):
    rng = np.random.default_rng(0)
    y = (rng.random(8000) < 0.02).astype(int)
    table = pd.DataFrame({"a": rng.normal(2 * y), "b": rng.normal(size=8000), "y": y})
    train, test = table[:3000], table[3000:]
    _, fitted = finished(tmp_path, train, 1, {"folds": 3}, search={"max_budget": 200}, **keys)
    said = fitted.predict(test).astype(int)
    assert said[test.y == 1].mean() > 0.45 and said[test.y == 0].mean() < 0.25


def test_untuned_fit_of_many_small_classes_keeps_improving():
    rng = np.random.default_rng(0)
    y = np.arange(1200) % 120
    x = 2 * rng.normal(size=(120, 4))[y] + rng.normal(size=(1200, 4))
    table = pd.DataFrame(x).add_prefix("x").assign(y=[f"c{one}" for one in y])
    found = resolve({"data": {"train": table, "label": "y", "split": "random"}} | ONE)
    training, held = found.plan.training, found.dataset.validation
    name, params = boosters.for_job(training, {}, {})
    binned = boosters.bin(name, training, params, [found.dataset.train, held], 1)
    fit, losses = boosters.start(name, params, [binned], None, 1, 0), []
    for _ in range(8):
        fit.step()
        losses.append(metrics.log_loss(held.y, fit.predict()[0], labels=range(120)))
    assert losses == sorted(losses, reverse=True) and losses[-1] < 0.8 * np.log(120)
