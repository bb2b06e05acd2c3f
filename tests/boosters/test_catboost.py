"""CatBoost, held to plain fits of the library on a DataFrame and to scikit-learn's scores."""

import os
import runpy
import subprocess
import sys
import tempfile
from unittest import mock

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import coord
from coord import boosters
from coord.backend import fleet
from coord.boosters.catboost import training as trainer
from coord.client import diagnosis, resolve
from coord.errors import InputError
from coord.storage import Matrix
from tests.support import samples
from tests.support.studio import Studio, tuned
from workers.service import Options, describe

SMALL = {"depth": 2, "border_count": 16}


def table(folder, task, **columns):
    data = {"label": "y"}
    for seed, (part, rows) in enumerate({"train": 400, "valid": 200, "test": 200}.items()):
        data[part] = str(folder / f"{part}.csv")
        samples.frame(task, rows, seed).assign(**columns).to_csv(data[part], index=False)
    return data


class Bench:
    def __init__(self, data, **params):
        resolved = resolve({"data": data, "model": "catboost", "params": SMALL | params})
        self.training, self.data = resolved.plan.training, resolved.dataset
        self.params = trainer.complete(self.training, self.training.choose({})[1])
        self.train, self.valid = self.data.train, self.data.validation

    def fit(self, rounds, model=None, seed=7, threads=1):
        binned = trainer.bin(self.training, self.params, [self.train, self.valid], threads)
        fit = trainer.start(self.params, binned, model, threads, seed)
        assert all(fit.step() for _ in range(rounds))
        return fit

    def frame(self, rows):
        whole = pd.DataFrame(rows.x).add_prefix("f")
        words = whole.iloc[:, self.training.data.categorical].fillna(-1).astype(int).astype(str)
        return pd.concat([whole.drop(columns=words.columns), words], axis=1), list(words)

    def plain(self, kind, rounds=200, **params):
        """One fit of the library, long enough to have its usual defaults."""
        frame, words = self.frame(self.train)
        pool = catboost.Pool(frame, self.train.y, cat_features=words)
        pool.quantize(border_count=16)
        quiet = {"silent": True, "allow_writing_files": False, "thread_count": 1}
        return kind(rounds, 0.05, random_seed=7, **SMALL, **quiet, **params).fit(pool)


@pytest.fixture
def without_catboost(monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    boosters.folders.part.cache_clear()


@pytest.mark.parametrize(
    ("task", "params", "theirs"),
    [
        ("binary", {}, {}),
        ("multiclass", {}, {"objective": "MultiClass"}),
        ("regression", {}, {}),
        (
            "regression",
            {"loss_function": "Quantile", "quantile_alpha": 0.8},
            {"objective": "Quantile:alpha=0.8", "bootstrap_type": "Bernoulli"},
        ),
    ],
)
def test_every_round_predicts_what_one_plain_fit_does(tmp_path, task, params, theirs):
    bench = Bench(table(tmp_path, task), **params)
    is_number = task == "regression"
    kind = catboost.CatBoostRegressor if is_number else catboost.CatBoostClassifier
    plain, fit, frame = bench.plain(kind, **theirs), bench.fit(0), bench.frame(bench.valid)[0]
    for rounds in range(1, 71):
        assert fit.step()
        if rounds in (1, 2, 32, 33, 40, 70):  # Both ends of a chunk, and rounds passed over.
            predict = plain.predict if is_number else plain.predict_proba
            expected = predict(frame, ntree_end=rounds)
            expected = expected[:, 1] if task == "binary" else expected
            assert fit.predict()[0] == pytest.approx(expected)
            saved = trainer.load(fit.fitted.save())
            assert saved.predict(bench.valid.x) == pytest.approx(expected)
    cut = catboost.CatBoost().load_model(blob=fit.fitted.save(40))
    raw = {"prediction_type": "RawFormulaVal"}
    assert cut.predict(frame, **raw) == pytest.approx(plain.predict(frame, ntree_end=40, **raw))
    assert "coord_snapshot" not in cut.get_metadata()


@pytest.mark.parametrize(("cut", "trained"), [(None, 10), (10, 42)])
def test_resumed_fit_is_the_unbroken_one_so_no_label_leaks(tmp_path, cut, trained):
    """Each row has nearly a category of its own, whose statistic gives its label away."""
    data = table(tmp_path, "binary", shop=lambda rows: "s" + (rows.index // 3).astype(str))
    bench, rounds, fit = Bench(data | {"categorical": ["shop"]}), [], catboost.CatBoost.fit
    checkpoint = bench.fit(10).fitted.save(cut)
    counter = mock.Mock(after_iteration=lambda info: rounds.append(info.iteration) or True)
    with mock.patch.object(
        catboost.CatBoost, "fit", lambda *given, **keys: fit(*given, callbacks=[counter], **keys)
    ):
        resumed = bench.fit(30, checkpoint, seed=99, threads=2)
    plain = bench.plain(catboost.CatBoostClassifier)
    expected = plain.predict_proba(bench.frame(bench.valid)[0], ntree_end=40)[:, 1]
    assert resumed.predict()[0] == pytest.approx(expected)
    assert len(rounds) == trained  # Up to round 42. A whole checkpoint already has 32.


def test_checkpoint_from_another_release_of_the_library_is_trained_again(tmp_path, monkeypatch):
    bench = Bench(table(tmp_path, "binary"))
    expected, checkpoint = bench.fit(20).predict()[0], bench.fit(10).fitted.save()
    monkeypatch.setattr(catboost, "__version__", "0")
    with mock.patch.object(trainer, "train_to", wraps=trainer.train_to) as fit:
        assert bench.fit(10, checkpoint).predict()[0] == pytest.approx(expected)
    assert fit.call_args.args[3] is None


def test_weights_and_margins_move_the_prediction(tmp_path):
    bench, x = Bench(table(tmp_path, "regression"), learning_rate=0.5), np.zeros((400, 5))
    x[:, 0], is_heavy = np.arange(400) // 200, np.arange(400) % 2
    margin = np.linspace(0, 50, 400)
    bench.train = bench.valid = Matrix(x, margin + 10 * is_heavy, 1.0 + 2 * is_heavy, margin)
    fit = bench.fit(30)
    assert fit.predict()[0] == pytest.approx(margin + 7.5, abs=0.05)
    assert fit.fitted.predict(x, margin=margin + 1) == pytest.approx(margin + 8.5, abs=0.05)


def test_poisson_predicts_the_mean_count(tmp_path):
    data = table(tmp_path, "regression", y=lambda rows: rows.age // 3)
    bench = Bench(data, objective="Poisson", learning_rate=0.3)
    assert bench.fit(60).predict()[0] == pytest.approx(bench.valid.y, rel=0.2)


def test_class_that_a_fold_lacks_keeps_its_column(tmp_path):
    bench = Bench(table(tmp_path, "multiclass"), learning_rate=0.3)
    bench.train = bench.train.take(bench.train.y != 1)
    shares = bench.fit(30).predict()[0]
    assert shares.shape == (200, 3) and shares[:, 1].mean() < 0.1
    assert (shares.argmax(axis=1) == bench.valid.y)[bench.valid.y != 1].mean() > 0.85


def test_constraint_and_importance_follow_a_column_that_comes_after_a_category(tmp_path):
    wave = {"late": lambda rows: rows.spend.fillna(0), "y": lambda rows: np.sin(3 * rows.late)}
    data = table(tmp_path, "regression", **wave) | {"drop": ["spend"]}
    free, held = (Bench(data, monotone_constraints={"late": sign}) for sign in (0, 1))
    x = np.tile(free.valid.x[0], (50, 1))
    x[:, -1], fitted = np.linspace(-2, 2, 50), free.fit(60).fitted
    assert np.diff(fitted.predict(x)).min() < -0.01
    rising = held.fit(60).fitted.predict(x)
    assert np.diff(rising).min() >= 0 and rising[-1] > rising[0]
    assert fitted.gains().argmax() == x.shape[1] - 1


def test_one_row_of_categories_alone_is_predicted_even_if_unseen(tmp_path):
    data = table(tmp_path, "regression", y=lambda rows: 100.0 * rows.city.isna() + rows.noise)
    data["drop"] = ["age", "spend", "noise", "member"]
    study = tuned(tmp_path, data, "catboost", params={"one_hot_max_size": 16})
    model = coord.load_model(study.folder)
    [unseen], [seen] = (model.predict(pd.DataFrame({"city": [c]})) for c in ("Rome", "Oslo"))
    assert unseen > 50 > seen


def test_fit_prints_nothing_and_leaves_no_file(tmp_path, monkeypatch, capfd):
    data = table(tmp_path, "multiclass")
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.chdir(empty)
    monkeypatch.setattr(tempfile, "tempdir", str(empty))
    bench = Bench(data)
    trainer.load(bench.fit(40, bench.fit(5).fitted.save()).fitted.save(9)).gains()
    assert capfd.readouterr() == ("", "") and os.listdir(empty) == []


@pytest.mark.parametrize(
    ("task", "roles", "keys"),
    [
        ("binary", {"weight": "w", "margin": "m"}, {}),
        ("multiclass", {}, {"final": {"refit": True}}),
        ("multiclass", {"weight": "w", "folds": 2}, {}),
        ("ranking", {"group": "query", "weight": "w"}, {"task": "ranking"}),
    ],
)
def test_script_trains_the_studys_model_again(tmp_path, task, roles, keys):
    columns = {"w": lambda rows: 1 + rows.index // 10 % 3, "m": lambda rows: rows.noise / 3}
    columns["query"] = lambda rows: rows.index // 10
    if task == "ranking":
        columns["y"] = lambda rows: np.digitize(rows.y, [0, 1000, 2000])
    data = table(tmp_path, "regression" if task == "ranking" else task, **columns) | roles
    if "folds" in roles:
        del data["valid"]
    study = tuned(tmp_path, data, "catboost", params=SMALL, **keys)
    script, test = runpy.run_path(str(study.folder / "reproduce.py")), study.data.test
    frame = pd.DataFrame(test.x).add_prefix("f")
    for name in frame.columns[script["categorical"]]:
        frame[name] = frame[name].fillna(-1).astype(int).astype(str)
    kind = "RawFormulaVal" if task == "ranking" else "Probability"
    each = (share * one.predict(frame[one.feature_names_], kind) for share, one in script["models"])
    expected = sum(each)[:, 1] if task == "binary" else sum(each)
    assert coord.load_model(study.folder).raw(test.x) == pytest.approx(expected)


@pytest.mark.parametrize(
    "keys",
    [
        {"final": {"ensemble": 1}},
        {"final": {"ensemble": 3, "refit": True}, "search": {"algorithm": "random"}},
        {"final": {"ensemble": "auto"}},
        {"final": {"ensemble": "auto"}, "model": ["catboost", "lightgbm"]},
    ],
)
def test_built_in_search_reports_the_score_of_its_model(tmp_path, keys):
    data, search = table(tmp_path, "binary"), {"max_budget": 20} | keys.get("search", {})
    spec = {"data": data, "model": "catboost"} | keys | {"search": search}
    state, folder = Studio(tmp_path, spec).run(3)
    assert state.phase == "finished" and all(job.result for job in state.search_jobs())
    shares = coord.load_model(folder).predict_proba(data["test"])
    loss = metrics.log_loss(pd.read_csv(data["test"]).y, shares)
    assert state.final.result.metrics["test"]["logloss"] == pytest.approx(loss) and loss < 0.66


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"dpeth": 3}, 'no parameter "dpeth". Did you mean "depth"'),
        ({"depth": 3, "max_depth": 4}, "another key also sets catboost's depth"),
        ({"depth": 40}, r"\}: Maximum tree depth is 16"),
        ({"n_estimators": 9}, "search.max_budget sets the rounds"),
        ({"train_dir": "out"}, "workers read and write only the store"),
        ({"input_borders": "in.tsv"}, "workers read and write only the store"),
        ({"grow_policy": "Lossguide"}, "only a model of symmetric trees"),
        ({"langevin": True}, "shrinks its earlier trees"),
        ({"fold_len_multiplier": 3}, "ignores it unless boosting_type is Ordered"),
        ({"quantile_alpha": 0.9}, "ignores it unless objective is Quantile"),
        ({"objective": "Quantile:alpha=0.9"}, "parameter of its own.*quantile_alpha"),
        ({"objective": "YetiRank"}, "does not predict what the task"),
        ({"monotone_constraints": {"city": 1}}, "categories, with no order"),
        ({"monotone_constraints": "(1,0)"}, "it has 2 values"),
    ],
)
def test_wrong_parameter_is_refused_before_any_job(tmp_path, params, message):
    data = table(tmp_path, "regression")
    with pytest.raises(InputError, match=message):
        resolve({"data": data, "model": "catboost", "task": "regression", "params": params})


def test_actors_are_refused_and_a_cpu_only_parameter_keeps_a_job_off_the_gpu(tmp_path):
    study = {"data": table(tmp_path, "binary"), "model": "catboost"}
    study["params"] = {"colsample_bylevel": 0.5}
    resolve(study)
    with pytest.raises(InputError, match="a catboost job has one actor"):
        resolve(study | {"resources": {"actors": 2}})
    training = resolve(study | {"resources": {"gpus": 1}}).plan.training
    _, params = boosters.for_job(training, {}, {"catboost": {"task_type": "GPU"}})
    assert params["rsm"] == 0.5 and "task_type" not in params


def test_worker_without_the_library_neither_offers_nor_gets_its_jobs(tmp_path, request):
    study = resolve({"data": table(tmp_path, "binary"), "model": "catboost"})
    full = describe(Options(), 2, 0)
    request.getfixturevalue("without_catboost")
    bare = describe(Options(), 2, 0)
    assert set(full.boosters) - set(bare.boosters) == {"catboost"}
    assert fleet.obstacle(study.plan, study.settings, [bare, full]) is None
    assert "coord[catboost]" in fleet.obstacle(study.plan, study.settings, [bare]).message
    assert diagnosis._booster("catboost").verdict == "ok"


def test_study_or_model_that_needs_the_library_names_the_extra(tmp_path, request):
    data = table(tmp_path, "binary")
    folder = tuned(tmp_path, data, "catboost").folder
    request.getfixturevalue("without_catboost")
    fix = r"catboost is not installed. Run `pip install 'coord\[catboost\]'`"
    with pytest.raises(InputError, match=f"model: {fix}"):
        resolve({"data": data, "model": "catboost"})
    with pytest.raises(InputError, match=fix):
        coord.load_model(folder)
    assert resolve({"data": data}).plan.needed_boosters == {"lightgbm"}


@pytest.mark.stack
def test_probe_with_no_gpu_gives_the_reason():
    """In a process of its own: after a failed start, CatBoost's CUDA state is unusable."""
    code = "from coord import boosters; print(boosters.probe_gpu('catboost'))"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", code], env=hidden, capture_output=True, text=True)
    assert done.stdout.startswith("CUDA error"), done.stderr


@pytest.mark.stack
def test_study_on_the_stack_resumes_in_slots_that_have_no_pandas(warm, tmp_path):
    data = table(tmp_path, "multiclass")
    search = {"algorithm": "hyperband", "min_budget": 15, "max_budget": 45, "iterations": 1}
    file = warm.write({"data": data, "model": "catboost", "search": search, "params": SMALL})
    info = warm.json("submit", file)
    assert (info["state"], info["counts"]["failed"]) == ("finished", 0)
    assert [job["resumed_from"] for job in warm.json("trials", file) if job["budget"] == 45] == [15]
    warm.run("predict", info["study"], data["test"], "--out", "out.csv")
    loss = samples.loss(tmp_path / "out.csv", data["test"])
    assert info["best"]["metrics"]["test"]["logloss"] == pytest.approx(loss, abs=1e-6)
