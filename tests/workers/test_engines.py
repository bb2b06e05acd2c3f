import os
from dataclasses import replace
from unittest import mock

import lightgbm
import pytest

from coord import boosters, metrics
from coord.client import resolve
from coord.schema.jobs import Parent, TrialJob
from coord.storage.store import Store
from coord.training.loop import Loop
from workers import engines
from workers.assignment import Assignment, Orders
from workers.engines import data
from workers.engines.run import Run

both = pytest.mark.parametrize("model", ["lightgbm", "xgboost"])


class Bench:
    """Runs jobs as a slot does, in this process."""

    def __init__(self, folder, table, model, **keys):
        resolved = resolve({"data": table, "model": model, **keys})
        self.plan, self.data, self.model = resolved.plan, resolved.dataset, model
        self.url = str(folder / "store")
        self.store = Store(self.url)
        self.data.upload(self.plan.training.data, self.store)

    def task(self, budget, config=None, parent=None, attempt=1, **job):
        parent = parent and Parent(budget=parent.rounds, result=parent)
        job = TrialJob(
            id=f"0-{budget}", trial=0, config=config or {}, budget=budget, parent=parent, **job
        )
        return Assignment("0" * 16, self.plan, job, attempt, self.url)

    def run(self, *arguments, order="run", **keys):
        task, orders = self.task(*arguments, **keys), Orders()
        orders.order = order
        return engines.choose(task)(task, orders)

    def rescored(self, result):
        fitted = boosters.module(self.model).load(self.store.read(result.model))
        saved = boosters.module(self.model).load(fitted.save(result.best_round))
        valid = self.data.valid["valid"]
        return metrics.score_all(self.data.task, valid.y, saved.predict(valid.x))[self.plan.metric]


@both
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_promoted_trial_resumes_from_its_checkpoint(tmp_path, tables, model, task):
    bench, config = Bench(tmp_path, tables[task], model), {"learning_rate": 0.05}
    first = bench.run(10, config).result
    resumed = bench.run(30, config, parent=first)
    assert (resumed.resumed_from, resumed.result.rounds) == (10, 30)
    assert bench.rescored(resumed.result) == pytest.approx(resumed.result.value, abs=1e-9)
    assert resumed.result.value == pytest.approx(bench.run(30, config).result.value, rel=1e-5)
    # The binned data that a resumed job used gives the next job what it gave the first.
    assert bench.run(10, config).result.value == first.value


@both
def test_class_probabilities_sum_to_one(tmp_path, tables, model):
    bench = Bench(tmp_path, tables["multiclass"], model)
    fitted = boosters.module(model).load(bench.store.read(bench.run(9).result.model))
    assert fitted.predict(bench.data.train.x).sum(axis=1) == pytest.approx(1, abs=1e-12)


@both
def test_job_stops_early_and_reports_its_best_round(tmp_path, tables, model):
    bench = Bench(tmp_path, tables["binary"], model)
    result = bench.run(2000, {"learning_rate": 0.2}).result
    assert result.converged and not result.cut
    assert result.rounds == result.best_round + 30 < 200
    assert bench.rescored(result) == pytest.approx(result.value, abs=1e-9)
    assert bench.run(2700, parent=result).result.value == result.value


@both
def test_stopped_job_reports_what_it_has(tmp_path, tables, model):
    result = Bench(tmp_path, tables["binary"], model).run(500, order="stop").result
    assert (result.rounds, result.cut) == (1, True)


@both
def test_next_attempt_goes_on_from_a_handed_back_one(tmp_path, tables, model):
    bench = Bench(tmp_path, tables["binary"], model)
    assert bench.run(20, order="pause").released == "returned"
    report = bench.run(20, attempt=2)
    assert (report.resumed_from, report.result.rounds) == (1, 20)


def test_job_whose_checkpoint_is_gone_starts_again_and_says_so(tmp_path, tables):
    bench = Bench(tmp_path, tables["binary"], "lightgbm")
    first = bench.run(5).result
    bench.store.remove(first.model)
    report = bench.run(15, parent=first)
    assert (report.resumed_from, report.result.rounds) == (None, 15)


def test_resuming_draws_new_row_samples(tmp_path, tables):
    bench = Bench(tmp_path, tables["binary"], "lightgbm")
    seeds = set()
    for parent in None, bench.run(5).result, bench.run(15).result:
        run = Run(bench.task(45, parent=parent), bench.data.valid, Orders())
        run.find_start()
        seeds.add(run.seed)
    assert len(seeds) == 3


def test_model_that_can_neither_go_on_nor_win_is_not_kept(tmp_path, tables, monkeypatch):
    monkeypatch.setenv("COORD_CHECKPOINT_SECONDS", "0.01")
    bench = Bench(tmp_path, tables["binary"], "lightgbm")
    assert bench.run(2700, keep_threshold=0.0).result.model is None
    assert not list(tmp_path.glob("store/studies/*/*/*"))
    assert (
        bench.run(2700, keep_threshold=9.0).result.model
        and bench.run(5, keep_threshold=0.0).result.model
    )


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        ("lightgbm", "subsample", [1.0, 0.5]),
        ("lightgbm", "max_bin", [255, 4]),
        ("lightgbm", "min_child_samples", [1400, 2]),
        ("xgboost", "max_bin", [256, 4]),
    ],
)
def test_parameter_takes_effect_on_data_that_is_already_binned(
    tmp_path, tables, model, name, values
):
    space = {name: {"type": "choice", "values": values}}
    bench = Bench(tmp_path, tables["binary"], model, space=space)
    first, second = (bench.run(20, {name: value}).result.value for value in values)
    data._tables.cache_clear()
    assert first != second == bench.run(20, {name: values[1]}).result.value


@pytest.mark.parametrize(
    ("name", "values", "binnings"), [("max_bin", [255, 4], 2), ("min_data_in_leaf", [400, 2], 1)]
)
def test_binned_data_is_kept_from_job_to_job(tmp_path, tables, name, values, binnings):
    """LightGBM bins again where a parameter does not suit, if it has the raw rows to do so."""
    bench = Bench(
        tmp_path, tables["binary"], "lightgbm", space={name: {"type": "choice", "values": values}}
    )
    real = lightgbm.Dataset._lazy_init
    with mock.patch.object(lightgbm.Dataset, "_lazy_init", autospec=True, side_effect=real) as bins:
        assert all(bench.run(2, {name: value}).result for value in 2 * values)
    assert bins.call_count == binnings * (1 + len(bench.data.valid))


@both
def test_job_is_pruned_only_if_it_cannot_reach_the_threshold(tmp_path, tables, model):
    bench, config = Bench(tmp_path, tables["binary"], model), {"learning_rate": 0.03}
    whole = bench.run(3000, config).result
    assert bench.run(3000, config, pruning_threshold=whole.value * 1.01).result.value == whole.value
    pruned = bench.run(
        3000, config, pruning_threshold=whole.value / 2, keep_threshold=whole.value / 2
    ).result
    assert pruned.converged and pruned.rounds < whole.best_round and not pruned.model


@both
def test_slow_learner_is_scored_now_and_then_at_almost_no_loss(tmp_path, tables, model):
    config, counts = {"learning_rate": 0.02}, []
    bench = Bench(tmp_path, tables["binary"], model)
    with mock.patch.object(Loop, "_evaluate", autospec=True, side_effect=Loop._evaluate) as spy:
        result = bench.run(3000, config).result
        counts.append(spy.call_count)
        bench.plan = bench.plan.model_copy(update={"paced": False})
        exact = bench.run(3000, config).result
    assert counts[0] < result.rounds / 5 and spy.call_count - counts[0] == exact.rounds
    assert result.value == pytest.approx(exact.value, rel=0.002)
    assert bench.rescored(result) == pytest.approx(result.value, abs=1e-9)


def test_rounds_that_find_no_split_do_not_misplace_the_best_round(tmp_path, tables):
    params = {"feature_fraction": 0.2, "min_gain_to_split": 4}
    bench = Bench(tmp_path, tables["binary"], "lightgbm", params=params)
    result = bench.run(3000).result
    model = boosters.module("lightgbm").load(bench.store.read(result.model)).booster
    assert result.converged and model.current_iteration() == result.best_round
    assert bench.rescored(result) == pytest.approx(result.value, abs=1e-9)


def test_defaults_match_plain_lightgbm(tmp_path, tables):
    bench = Bench(tmp_path, tables["regression"], "lightgbm")
    train, valid = bench.data.train, bench.data.valid["valid"]
    plain = lightgbm.train(
        {"objective": "l2", "metric": "rmse", "verbosity": -1, "early_stopping_round": 40},
        lightgbm.Dataset(train.x, train.y, categorical_feature=[3]),
        1000,
        [lightgbm.Dataset(valid.x, valid.y)],
    )
    result = bench.run(1000).result
    assert result.best_round == plain.best_iteration
    assert result.value == pytest.approx(plain.best_score["valid_0"]["rmse"], rel=1e-6)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("lightgbm", {"boosting": "dart"}),
        ("xgboost", {"booster": "dart"}),
        ("xgboost", {"booster": "gblinear"}),
    ],
)
def test_dart_and_linear_are_never_cut_back_to_an_earlier_round(tmp_path, tables, model, params):
    bench = Bench(tmp_path, tables["binary"], model, params={**params, "eta": 0.9})
    result = bench.run(60, parent=bench.run(20).result).result
    assert result.best_round == 60
    assert bench.rescored(result) == pytest.approx(result.value, abs=1e-7)


@pytest.mark.parametrize(
    ("model", "device"), [("xgboost", {"device": "cuda"}), ("lightgbm", {"device_type": "cuda"})]
)
def test_gpu_worker_passes_its_device_to_the_booster(tmp_path, tables, model, device):
    bench = Bench(tmp_path, tables["binary"], model)
    task = replace(bench.task(5), devices={model: device})
    assert device.items() <= Run(task, bench.data.valid, Orders()).params.items()


def test_cache_drops_the_least_recently_used_file(tmp_path, monkeypatch):
    monkeypatch.setenv("COORD_CACHE_GB", "250e-9")
    store, cache = Store(f"memory://{tmp_path.name}"), tmp_path / "home/cache"
    for age, name in enumerate("ab"):
        store.write(f"data/{name}.parquet", name.encode() * 100)
        data.cached(store, f"data/{name}.parquet")
        os.utime(cache / f"{name}.parquet", (age, age))
        store.remove(f"data/{name}.parquet")
    assert data.cached(store, "data/a.parquet") == b"a" * 100
    store.write("data/c.parquet", b"c" * 100)
    data.cached(store, "data/c.parquet")
    assert sorted(path.name for path in cache.iterdir()) == ["a.parquet", "c.parquet"]
