"""The metrics, on what a booster predicts: a number, P(second class) or a row of probabilities.

They run after every round, where scikit-learn's input checks would cost more than the round.
The tests hold each to scikit-learn's value, with weights and without.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from coord.errors import InputError, listed, quoted, suggest
from coord.metrics import decisions, scorers
from coord.portable import decision
from coord.schema.events import Threshold
from coord.schema.spec import Direction, Task

Weights = np.ndarray | None

_TINY = np.finfo(np.float64).eps


def _mean(values: np.ndarray, w: Weights) -> float:
    return float(values.mean() if w is None else (values * w).sum() / w.sum())


def _logloss(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    likelihood = np.abs(p + y - 1) if p.ndim == 1 else p[np.arange(len(y)), y.astype(np.intp)]
    return -_mean(np.log(np.maximum(likelihood, _TINY), dtype=np.float64), w)


def _accuracy(
    y: np.ndarray, p: np.ndarray, w: Weights = None, threshold: Threshold | None = None
) -> float:
    if p.ndim == 2:
        return _mean(decision.chosen(p, threshold) == y, w)
    return _mean((p > (0.5 if threshold is None else threshold)) == y, w)


def _brier(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    if p.ndim == 1:
        return _mean(np.square(p - y), w)
    return _mean(np.square(p - (y[:, None] == np.arange(p.shape[1]))).sum(axis=1), w)


def _average_precision(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    if p.ndim == 2:
        present = np.unique(y if w is None else y[w > 0])
        return float(np.mean([_average_precision(y == k, p[:, int(k)], w) for k in present]))
    tie, w = np.unique(-p, return_inverse=True)[1], np.ones(len(y)) if w is None else w
    found, called = np.bincount(tie, w * y), np.bincount(tie, w).cumsum()
    precision = found.cumsum() / np.where(called > 0, called, 1)
    return float(found @ precision / found.sum()) if found.any() else float("nan")


def _auc(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    if p.ndim == 2:
        present = np.unique(y if w is None else y[w > 0])
        return float(np.mean([_auc(y == k, p[:, int(k)], w) for k in present]))
    if w is None:
        positive, negative = np.sort(p[y == 1]), np.sort(p[y == 0])
        shares, mass = None, np.arange(len(negative) + 1.0)
    else:
        order = np.argsort(p[y == 0])
        positive, negative = p[y == 1], p[y == 0][order]
        shares, mass = w[y == 1], np.append(0, np.cumsum(w[y == 0][order]))
    if not mass[-1] or not (len(positive) if shares is None else shares.sum()):
        return float("nan")
    # Equal scores may differ in the last bit between training and prediction: they still tie.
    below = mass[np.searchsorted(negative, positive * (1 - 1e-12), "left")]
    not_above = mass[np.searchsorted(negative, positive * (1 + 1e-12), "right")]
    return _mean(below + not_above, shares) / 2 / float(mass[-1])


def _rmse(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    return _mean(np.square(y - p), w) ** 0.5


def _rmsle(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    return _rmse(np.log1p(y), np.log1p(np.maximum(p, 0)), w)


def _mae(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    return _mean(np.abs(y - p), w)


def _mape(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    return _mean(np.abs(y - p) / np.maximum(np.abs(y), _TINY), w)


def _r2(y: np.ndarray, p: np.ndarray, w: Weights = None) -> float:
    spread = _mean(np.square(y - _mean(y, w)), w)
    return 1 - _mean(np.square(y - p), w) / spread if spread else float("nan")


def _pinball(y: np.ndarray, p: np.ndarray, w: Weights = None, at: float = 0.5) -> float:
    return _mean(np.maximum(at * (y - p), (at - 1) * (y - p)), w)


def _deviance(y: np.ndarray, p: np.ndarray, w: Weights = None, at: float = 1.5) -> float:
    """Tweedie's, whose power 1 is Poisson's and 2 is gamma's."""
    p = np.maximum(p, _TINY, dtype=np.float64)
    if at == 1:
        half = y * np.log(np.maximum(y, _TINY) / p) - y + p
    elif at == 2:
        half = np.log(p / y) + y / p - 1
    else:
        half = y ** (2 - at) / ((1 - at) * (2 - at)) - y * p ** (1 - at) / (1 - at)
        half += p ** (2 - at) / (2 - at)
    return 2 * _mean(half, w)


def _ndcg(
    y: np.ndarray,
    p: np.ndarray,
    w: Weights = None,
    sizes: np.ndarray | None = None,
    at: float = np.inf,
) -> float:
    """With gains of 2^label - 1, and 1 for a query with no relevant row, as in both boosters.

    Rows with equal scores share their gains, so the order of a file's rows earns nothing.
    """
    sizes = np.array([len(y)]) if sizes is None else sizes
    query, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    place = np.arange(len(y)) - starts[query]
    gain, discount = np.exp2(y) - 1, (place < at) / np.log2(place + 2)
    order = np.lexsort((-p, query))
    tie = np.cumsum((place == 0) | (np.diff(p[order], prepend=0) != 0)) - 1
    shared = np.bincount(tie, gain[order]) / np.bincount(tie)
    found = np.bincount(query, shared[tie] * discount)
    ideal = np.bincount(query, gain[np.argsort(query * 64 - y, kind="stable")] * discount)
    ratios = np.divide(found, ideal, out=np.ones(len(sizes)), where=ideal > 0)
    return _mean(ratios, None if w is None else w[starts])


@dataclass(frozen=True)
class Metric:
    score: Callable[..., float]
    direction: Direction
    for_classes: bool
    for_ranking: bool = False  # `score` also takes the sizes of the queries.
    after_at: str = ""  # What may follow an @ in its name.
    gain: decisions.Gain | None = None  # If set, a threshold is tuned for it.
    is_one_sided: bool = False  # It matters which of two classes is the positive one.

    def fits(self, task: Task) -> bool:
        has_classes = task in ("binary", "multiclass")
        return (self.for_classes, self.for_ranking) == (has_classes, task == "ranking")


def _of_decisions(gain: decisions.Gain) -> Metric:
    return Metric(partial(decisions.score, gain), "max", True, gain=gain)


METRICS = {
    "logloss": Metric(_logloss, "min", True),
    "auc": Metric(_auc, "max", True),
    "accuracy": Metric(_accuracy, "max", True),
    "average_precision": Metric(_average_precision, "max", True, is_one_sided=True),
    "brier": Metric(_brier, "min", True),
    "f1": replace(_of_decisions(decisions.f1_of), is_one_sided=True),
    "f1_macro": _of_decisions(decisions.macro_f1_of),
    "f1_weighted": _of_decisions(decisions.weighted_f1_of),
    "balanced_accuracy": _of_decisions(decisions.balanced_of),
    "mcc": _of_decisions(decisions.mcc_of),
    "rmsle": Metric(_rmsle, "min", False),
    "rmse": Metric(_rmse, "min", False),
    "mae": Metric(_mae, "min", False),
    "r2": Metric(_r2, "max", False),
    "mape": Metric(_mape, "min", False),
    "poisson": Metric(partial(_deviance, at=1), "min", False),
    "gamma": Metric(partial(_deviance, at=2), "min", False),
    "tweedie": Metric(_deviance, "min", False, after_at="a power from 1 to 2"),
    "quantile": Metric(_pinball, "min", False, after_at="a number between 0 and 1"),
    "ndcg": Metric(_ndcg, "max", False, True, after_at="a whole number of rows"),
}
_OTHER_NAMES = {
    "logloss": "log_loss neg_log_loss cross_entropy binary_logloss multi_logloss mlogloss",
    "auc": "roc_auc roc_auc_score roc_auc_ovr auroc",
    "accuracy": "accuracy_score acc",
    "average_precision": "average_precision_score ap pr_auc prauc aucpr auprc",
    "brier": "brier_score brier_score_loss neg_brier_score",
    "f1": "f1_score f_score fscore",
    "balanced_accuracy": "balanced_accuracy_score balanced_acc bacc recall_macro",
    "mcc": "matthews_corrcoef matthews",
    "rmsle": "root_mean_squared_log_error neg_root_mean_squared_log_error",
    "rmse": "root_mean_squared_error neg_root_mean_squared_error",
    "mae": "mean_absolute_error neg_mean_absolute_error l1",
    "r2": "r2_score",
    "mape": "mean_absolute_percentage_error neg_mean_absolute_percentage_error",
    "poisson": "mean_poisson_deviance neg_mean_poisson_deviance",
    "gamma": "mean_gamma_deviance neg_mean_gamma_deviance",
}
ALIASES = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
SCORERS = "coord.metrics.scorers:"  # Before the name of one of scikit-learn's.
_ALLOWED: dict[str, Callable[[float], bool]] = {
    "tweedie": lambda at: 1 <= at <= 2,
    "quantile": lambda at: 0 < at < 1,
    "ndcg": lambda at: at >= 1 and at.is_integer(),
}
_REPORTED: dict[Task, list[str]] = {
    "binary": ["logloss", "auc", "accuracy"],
    "multiclass": ["logloss", "auc", "accuracy"],
    "regression": ["rmse", "mae", "r2"],
    "ranking": ["ndcg", "ndcg@1", "ndcg@3", "ndcg@5", "ndcg@10"],
}


def is_custom(name: str) -> bool:
    return ":" in name


def main_name(name: str) -> str:
    """A built-in metric's, by any of its names; or else a reference to scikit-learn's scorer."""
    plain = name.lower().replace("-", "_")
    if is_custom(name) or name.partition("@")[0] in METRICS:
        return name
    if plain in METRICS or plain in ALIASES:
        return ALIASES.get(plain, plain)
    from sklearn.metrics import get_scorer_names

    return SCORERS + name if name in get_scorer_names() else name


def is_one_sided(name: str | None) -> bool:
    theirs = [SCORERS + one for one in ("precision", "recall", "jaccard")]
    return name in theirs or (name in METRICS and METRICS[name].is_one_sided)


def named(name: str) -> Metric:
    """Such as `auc` or `ndcg@5`."""
    stem, has_at, text = name.partition("@")
    if stem not in METRICS:
        hint = suggest(stem, METRICS, suggest(stem, ALIASES, f"Use one of {listed(METRICS, 30)}."))
        raise InputError(f"unknown: {quoted(name)}. {hint}")
    metric = METRICS[stem]
    if not has_at:
        return metric
    try:
        if _ALLOWED[stem](at := float(text)):
            return replace(metric, score=partial(metric.score, at=at))
    except (KeyError, ValueError):
        pass
    raise InputError(f"{stem} takes {metric.after_at or 'nothing'} after the @. Change that.")


def names_for(task: Task) -> list[str]:
    """The metrics that are always reported for a task, its default first."""
    return _REPORTED[task]


def wants_classes(metric: str | None) -> bool | None:
    if metric and metric.startswith(SCORERS):
        return not scorers.is_for_numbers(metric)
    found = METRICS.get((metric or "").partition("@")[0])
    return found.for_classes if found else None


def score_all(task: Task, y: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """Every metric of the task that is defined on these labels."""
    scores = {name: named(name).score(y, predictions) for name in names_for(task)}
    return {name: value for name, value in scores.items() if np.isfinite(value)}
