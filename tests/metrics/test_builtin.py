import numpy as np
import pytest
from sklearn import metrics as reference

from coord import metrics


def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, p = rng.integers(0, 2, 500), rng.uniform(0.05, 0.95, 500).round(1)
    assert metrics.score_all("binary", y, p) == pytest.approx(
        {
            "logloss": reference.log_loss(y, p),
            "auc": reference.roc_auc_score(y, p),
            "accuracy": reference.accuracy_score(y, p > 0.5),
        }
    )
    assert metrics.score_all("regression", y, p) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(y, p),
            "mae": reference.mean_absolute_error(y, p),
            "r2": reference.r2_score(y, p),
        }
    )
    y, p = rng.integers(0, 4, 500), rng.dirichlet(np.ones(4), 500)
    assert metrics.score_all("multiclass", y, p) == pytest.approx(
        {
            "logloss": reference.log_loss(y, p),
            "auc": reference.roc_auc_score(y, p, multi_class="ovr"),
            "accuracy": reference.accuracy_score(y, p.argmax(axis=1)),
        }
    )


def test_auc_of_one_class_is_left_out():
    assert "auc" not in metrics.score_all("binary", np.ones(4), np.full(4, 0.7))


def of_classes(metric):
    return lambda y, p, **keys: metric(y, p.argmax(axis=1), **keys)


def of_two(metric):
    return lambda y, p, **keys: metric(y, p > 0.5, **keys)


def brier_of_classes(y, chances, sample_weight):
    """scikit-learn takes more than two classes only from 1.7 on."""
    each = enumerate(chances.T)
    return sum(reference.brier_score_loss(y == k, p, sample_weight=sample_weight) for k, p in each)


@pytest.mark.parametrize("weighted", [False, True])
def test_every_metric_agrees_with_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    w = rng.integers(0, 5, 500).astype(float) if weighted else None
    two, chance = rng.integers(0, 2, 500), rng.uniform(0.05, 0.95, 500).round(1)
    four, chances = rng.integers(0, 4, 500), rng.dirichlet(np.ones(4), 500)
    y, p = rng.gamma(2, size=500), rng.gamma(2, size=500)
    counts = rng.poisson(1, 500).astype(float)
    cases = [
        ("logloss", reference.log_loss, two, chance, {}),
        ("logloss", reference.log_loss, four, chances, {}),
        ("auc", reference.roc_auc_score, two, chance, {}),
        ("auc", reference.roc_auc_score, four, chances, {"multi_class": "ovr"}),
        ("accuracy", lambda y, p, **k: reference.accuracy_score(y, p > 0.5, **k), two, chance, {}),
        (
            "accuracy",
            lambda y, p, **k: reference.accuracy_score(y, p.argmax(1), **k),
            four,
            chances,
            {},
        ),
        ("average_precision", reference.average_precision_score, two, chance, {}),
        ("average_precision", reference.average_precision_score, four, chances, {}),
        ("brier", reference.brier_score_loss, two, chance, {}),
        ("brier", brier_of_classes, four, chances, {}),
        ("f1", of_classes(reference.f1_score), four, chances, {"average": "macro"}),
        ("f1_macro", of_classes(reference.f1_score), four, chances, {"average": "macro"}),
        ("f1_macro", of_two(reference.f1_score), two, chance, {"average": "macro"}),
        ("f1_weighted", of_classes(reference.f1_score), four, chances, {"average": "weighted"}),
        ("f1_weighted", of_two(reference.f1_score), two, chance, {"average": "weighted"}),
        ("mcc", of_classes(reference.matthews_corrcoef), four, chances, {}),
        ("balanced_accuracy", of_classes(reference.balanced_accuracy_score), four, chances, {}),
        ("rmsle", reference.root_mean_squared_log_error, y, p, {}),
        ("rmse", reference.root_mean_squared_error, y, p, {}),
        ("mae", reference.mean_absolute_error, y, p, {}),
        ("mape", reference.mean_absolute_percentage_error, y, p, {}),
        ("r2", reference.r2_score, y, p, {}),
        ("poisson", reference.mean_poisson_deviance, counts, p, {}),
        ("gamma", reference.mean_gamma_deviance, y, p, {}),
        ("tweedie@1.3", reference.mean_tweedie_deviance, counts, p, {"power": 1.3}),
        ("quantile@0.9", reference.mean_pinball_loss, y, p, {"alpha": 0.9}),
    ]
    for name, theirs, truth, guess, options in cases:
        expected = theirs(truth, guess, sample_weight=w, **options)
        ours, plain_rule = metrics.named(name), {}
        if ours.gain:
            plain_rule = {"threshold": [1.0] * 4 if guess.ndim == 2 else 0.5}
        assert ours.score(truth, guess, w, **plain_rule) == pytest.approx(expected, rel=1e-9), name
    grades, scores = four.reshape(50, 10), chance.reshape(50, 10)
    by_query = None if w is None else w[:50]
    expected = reference.ndcg_score(2.0**grades - 1, scores, k=5, sample_weight=by_query)
    rows = None if w is None else np.repeat(by_query, 10)
    assert metrics.named("ndcg@5").score(four, chance, rows, np.full(50, 10)) == pytest.approx(
        expected
    )
    assert {name.partition("@")[0] for name, *_ in cases} | {"ndcg"} == set(metrics.METRICS)
