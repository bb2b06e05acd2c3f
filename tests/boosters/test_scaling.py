"""The units and the origins of weights, labels and features do not matter."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from coord import boosters
from coord.client import resolve
from coord.data import magnitudes
from tests.support.studio import BOOSTED, tuned

ROWS, ROUNDS = 500, 20
rng = np.random.default_rng(0)
K, Z, W = rng.integers(6, size=ROWS), rng.normal(size=ROWS), rng.uniform(0.2, 3, ROWS)
Y = np.array([3, -2, 7, 0, 5, -6.0])[K] + 0.7 * Z + 1.5 * rng.normal(size=ROWS)
TABLE = pd.DataFrame({"k": K * 1.0, "z": Z, "y": Y})
SAMPLED = {"subsample": 0.6, "learning_rate": 0.2}
every_booster = pytest.mark.parametrize("name", BOOSTED)
powers = st.floats(-12, 12).map(lambda power: 10**power)
shifts = st.tuples(st.sampled_from([-1, 1]), st.floats(0, 12)).map(lambda s: s[0] * 10 ** s[1])


class TrialJob:
    """A study's one job, with no stack."""

    def __init__(self, name, table, params=SAMPLED, **data):
        study = {"data": {"train": table, "label": "y", **data}, "model": name, "params": params}
        resolved = resolve(study | {"search": {"algorithm": "none"}})
        self.name, self.training, self.data = name, resolved.plan.training, resolved.dataset
        self.params = boosters.module(name).complete(self.training, self.training.choose({})[1])
        self.held = self.data.validation
        sets = [self.data.train, self.held]
        self.binned = boosters.bin(name, self.training, self.params, sets, 1)

    def fit(self, rounds=ROUNDS, model=None, seed=0):
        fit = boosters.start(self.name, self.params, [self.binned], model, 1, seed)
        assert all(fit.step() for _ in range(rounds))
        return fit

    def predicted(self, content, rounds=None):
        return boosters.load(self.name, content).predict(self.held.x, rounds, self.held.margin)

    def error(self, seed=0):
        """Of the saved model, as a share of the label's deviation."""
        missed = self.predicted(self.fit(seed=seed).fitted.save()) - self.held.y
        return np.sqrt(np.mean(missed**2)) / self.held.y.std()


@pytest.fixture(scope="module", params=BOOSTED)
def usual(request):
    """The booster, its error in usual units, and how far a seed moves that."""
    job = TrialJob(request.param, TABLE.assign(w=W), weight="w")
    errors = [job.error(seed) for seed in range(8)]
    assert errors[0] < 0.45
    return request.param, errors[0], np.ptp(errors)


@settings(max_examples=12)
@given(weights=powers, label=st.tuples(powers, shifts), feature=st.tuples(powers, shifts))
@example(weights=1e-12, label=(1e-12, 0), feature=(1e-12, 0))
@example(weights=1e12, label=(1, 1e12), feature=(1, 1e12))
def test_units_move_the_score_less_than_a_seed_does(usual, weights, label, feature):
    name, error, by_seed = usual
    y, k = (Y + label[1]) * label[0], (K + feature[1]) * feature[0]
    job = TrialJob(name, TABLE.assign(w=W * weights, y=y, k=k), weight="w")
    assert abs(job.error() - error) <= by_seed


def natively(name, content, x):
    """By the library alone."""
    library = __import__(name)
    if name == "lightgbm":
        return library.Booster(model_str=content.decode()).predict(x)
    if name == "xgboost":
        return library.Booster(model_file=bytearray(content)).inplace_predict(x)
    model = library.CatBoost().load_model(blob=content)
    return model.predict(
        x, "Exponent" if "Tweedie" in model.get_metadata()["params"] else "RawFormulaVal"
    )


LOGS = {"lightgbm": "tweedie", "xgboost": "reg:tweedie", "catboost": "Tweedie"}
MEDIANS = {"lightgbm": "l1", "xgboost": "reg:absoluteerror", "catboost": "MAE"}
KINDS = [
    *((name, {}) for name in BOOSTED),
    *((name, {"objective": one[name]}) for name in BOOSTED for one in (LOGS, MEDIANS)),
    ("lightgbm", {"linear_tree": True}),
    ("lightgbm", {"boosting": "rf"}),
    ("lightgbm", {"boosting": "dart"}),
    ("xgboost", {"booster": "dart", "rate_drop": 0.1}),
]


@pytest.mark.parametrize(
    ("name", "params", "has_margin"),
    [
        (*kind, margin)
        for kind in KINDS
        for margin in (False, True)
        if not (margin and "rf" in kind[1].values())
    ],
    ids=json.dumps,
)
def test_saved_model_predicts_and_resumes_in_the_users_units(name, params, has_margin):
    is_log, unit = params.get("objective") in LOGS.values(), 1e-9
    y = unit * (Y + (12 if is_log else 1e5))
    margin = np.log(y.mean()) + Z / 9 if is_log else y.mean() + unit * Z
    table = TABLE.assign(y=y, **({"m": margin} if has_margin else {}))
    job = TrialJob(name, table, SAMPLED | params, **({"margin": "m"} if has_margin else {}))
    fit = job.fit()
    running, content = fit.predict()[0], fit.fitted.save()
    assert np.corrcoef(running, job.held.y)[0, 1] > 0.7
    assert abs(running.mean() - job.held.y.mean()) < 2 * unit
    close = {"abs": unit * (0.1 if "linear_tree" in params else 1e-3), "rel": 0}
    assert job.predicted(content) == pytest.approx(running, **close)
    live = fit.fitted.predict(job.held.x, None, job.held.margin)
    assert live == pytest.approx(running, **close)
    if not has_margin:
        assert natively(name, content, job.held.x) == pytest.approx(running, abs=0.1 * unit, rel=0)
    kind = boosters.kind(name)
    if kind.can_resume(job.params) and kind.can_cut(job.params):
        resumed = job.fit(3, content)
        longer = resumed.fitted.save()
        assert job.predicted(longer, ROUNDS) == pytest.approx(running, **close)
        assert job.predicted(longer) == pytest.approx(resumed.predict()[0], **close)
        cut = boosters.load(name, longer).save(ROUNDS)
        assert job.predicted(cut) == pytest.approx(running, **close)


def test_parameter_in_the_labels_units_keeps_its_meaning():
    job = TrialJob("lightgbm", TABLE.assign(y=Y * 1e9), {"max_delta_step": 1e6, "learning_rate": 1})
    assert np.ptp(job.fit(1).predict()[0]) == pytest.approx(2e6)


def test_usual_table_has_no_units_and_units_are_no_part_of_a_signature():
    assert TrialJob("xgboost", TABLE).training.data.units is None
    plan = resolve({"data": {"train": TABLE.assign(w=W), "label": "y", "weight": "w"}}).plan
    raw = plan.model_dump()
    assert raw["training"]["data"].pop("units")["weight"] == pytest.approx(W.mean())
    assert type(plan).model_validate(raw).signature() == plan.signature()


@pytest.mark.parametrize(
    ("values", "needs_one"),
    [
        (4006381333931 + K, True),
        (np.where(K, 4006381333931 + K, 0), True),
        (1.7e9 + rng.uniform(0, 3600, ROWS), True),
        (1.7e9 + rng.uniform(0, 3e7, ROWS), False),
        (np.where(Z > 0, 0.1 + 0.2, 0.3), False),
        (np.full(ROWS, np.nan), False),
        (Z * 1e-12, False),
    ],
)
def test_feature_gets_an_origin_only_if_32_bits_would_merge_its_values(values, needs_one):
    assert bool(magnitudes.origins(values[:, None] * 1.0, [0])) == needs_one


def test_lightgbm_takes_a_large_feature_as_it_is():
    assert not TrialJob("lightgbm", TABLE.assign(k=K + 4e12)).data.encoding.has_origins


@every_booster
def test_script_trains_the_same_model_on_scaled_rows(tmp_path, name):
    data = {"train": TABLE.assign(y=Y * 1e9 + 1e15, w=W / 999), "label": "y", "weight": "w"}
    study = tuned(tmp_path, data, name)
    script, units = study.folder / "reproduce.py", study.data.plan().units
    assert f"by {units.spread!r} and add {units.centre!r}" in script.read_text()
    [(_, again)], x = runpy.run_path(script)["models"], study.data.validation.x
    own = again.inplace_predict(x) if name == "xgboost" else again.predict(x)
    found = own.astype(float) * units.spread + units.centre
    assert found == pytest.approx(study.model().raw(x), abs=1e4, rel=0)
