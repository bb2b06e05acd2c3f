"""A booster does what it was asked, or coord says why not."""

import lightgbm
import pytest

from coord import boosters
from coord.boosters.probing import probe_table
from coord.client import resolve
from coord.errors import InputError
from tests.support import samples
from tests.support.studio import BOOSTED, Studio, tuned

TRAINING, ROWS = probe_table()


def test_random_forest_is_trained_from_the_start_on_each_rung(tmp_path):
    study = {
        "data": {"train": samples.frame("binary", 400, 0), "label": "y"},
        "params": {"boosting": "rf", "bagging_fraction": 0.7},
        "space": {"num_leaves": {"type": "int", "low": 4, "high": 9}},
        "search": {"algorithm": "hyperband", "min_budget": 6, "max_budget": 18},
    }
    state, _ = Studio(tmp_path, study).run(3)
    promoted = [job for job in state.search_jobs() if job.job.parent]
    assert {(job.result.rounds, job.outcome.resumed_from) for job in promoted} == {(18, None)}


def test_lightgbm_bins_for_its_device_in_a_job_and_in_the_probe(monkeypatch):
    trainer, on_gpu, devices = boosters.module("lightgbm"), {"device_type": "cuda"}, []
    assert trainer.binning(TRAINING, on_gpu) != trainer.binning(TRAINING, {})

    def construct(dataset):
        devices.append(dataset.params.get("device_type"))
        raise lightgbm.basic.LightGBMError("no card")

    monkeypatch.setattr(lightgbm.Dataset, "construct", construct)
    assert boosters.probe_gpu("lightgbm") == "no card" and devices == ["cuda"]


@pytest.mark.parametrize("kind", ["dart", "gbtree"])
def test_only_dart_from_a_later_xgboost_is_refused(kind):
    trainer = boosters.module("xgboost")
    params = trainer.complete(TRAINING, {"booster": kind, "rate_drop": 0.1 * (kind == "dart")})
    fit = trainer.start(params, trainer.bin(TRAINING, params, [ROWS], 1), None, 1, 0)
    fit.step()
    later = fit.fitted.save()[:-7] + b"i\x03i\x63i\x01}"
    if kind == "dart":
        with pytest.raises(InputError, match=r"XGBoost 3\.99\.1 wrote.*XGBoost 3\.\d"):
            trainer.load(later)
    else:
        assert (trainer.load(later).predict(ROWS.x) == fit.fitted.predict(ROWS.x)).all()


DATA = {"data": {"train": samples.frame("binary", 200, 0), "label": "y"}}
RISING = {"monotone_constraints": {"age": 1}}


@pytest.mark.parametrize(
    "params",
    [
        {"path_smooth": 5, "min_child_samples": 1},
        {"min_data_in_leaf": 0, "min_child_weight": 0},
        RISING | {"monotone_constraints_method": "advanced", "colsample_bynode": 0.5},
        RISING | {"monotone_penalty": 3, "max_depth": 3},
        {"tree_learner": "voting"},
    ],
)
def test_value_that_lightgbm_would_change_is_refused(params):
    with pytest.raises(InputError, match="params: lightgbm .* Change one of those"):
        resolve(DATA | {"params": params})


def test_space_that_reaches_such_a_value_is_warned_of_and_the_built_in_one_does_not():
    space = {"min_data_in_leaf": {"type": "int", "low": 1, "high": 9}}
    notes = resolve(DATA | {"params": {"path_smooth": 5}, "space": space}).notes
    assert any("in some trials, lightgbm raises min_data_in_leaf" in note for note in notes)
    built_in = resolve(DATA | {"params": RISING | {"monotone_constraints_method": "advanced"}})
    assert "feature_fraction_bynode" not in built_in.plan.space
    assert not any(note.is_warning for note in built_in.notes)


@pytest.mark.parametrize("name", BOOSTED)
def test_model_file_carries_the_version_that_wrote_it(tmp_path, name):
    content = (tuned(tmp_path, DATA["data"], name).folder / boosters.MODEL_FILES[name]).read_bytes()
    version = boosters.versions()[name]
    as_numbers = b"".join(b"i" + bytes([int(part)]) for part in version.split("."))
    assert version.encode() in content or content.endswith(as_numbers + b"}")
