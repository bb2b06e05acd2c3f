"""What a new kind of member must do. test_new_kind.py runs these in a copy of coord that has it."""

import zipfile

import numpy as np
import pandas
import pytest

import coord
from coord.client import resolve
from coord.errors import InputError
from coord.outputs.packages import as_wheel
from tests.support import in_place
from tests.support.studio import Studio

SLOPES = {"a": 2.0, "b": -1.0, "c": 0.5}


def table(rows, seed, step=0.0):
    """A line, which suits ridge, and a step in the middle of `c`, which only trees can learn."""
    rng = np.random.default_rng(seed)
    frame = pandas.DataFrame(rng.normal(size=(rows, 3)), columns=list(SLOPES))
    truth = 3 + frame @ pandas.Series(SLOPES) + step * (frame.c.abs() < 0.7)
    return frame.assign(y=truth + rng.normal(0, 0.3, rows))


def study_of(frame, **keys):
    data = {"train": frame, "label": "y"} | keys.pop("data", {})
    return {"data": data, "model": "ridge"} | keys


def finished(folder, spec, trials):
    state, path = Studio(folder, spec).run(trials)
    assert state.phase == "finished", state.ended
    return coord.load_study(path)


def rmse(model, frame):
    return np.sqrt(np.mean((model.predict(frame) - frame.y) ** 2))


def requirements(wheel):
    with zipfile.ZipFile(wheel) as archive:
        [metadata] = (name for name in archive.namelist() if name.endswith("METADATA"))
        lines = archive.read(metadata).decode().splitlines()
    needs = (line.split()[1] for line in lines if line.startswith("Requires-Dist"))
    return {need.partition(">=")[0] for need in needs}


def from_wheel(wheel, frame):
    return as_wheel.predict(wheel, {name: frame[name].tolist() for name in SLOPES})[0]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("alone"), study_of(table(400, 0)), 3)


def test_one_model_finds_the_line(alone):
    rows = pandas.DataFrame(np.vstack([np.zeros(3), np.eye(3)]), columns=list(SLOPES))
    intercept, *others = alone.model().predict(rows)
    assert intercept == pytest.approx(3, abs=0.1)
    assert others - intercept == pytest.approx(list(SLOPES.values()), abs=0.1)
    assert list(alone.model().importances()) == ["a", "b", "c"]


def test_its_folder_has_its_file_and_no_script(alone):
    assert (alone.folder / "model.npz").exists()
    assert not (alone.folder / "reproduce.py").exists()


def test_its_wheel_needs_only_numpy(alone, tmp_path):
    new = table(50, 1)
    wheel = alone.package("python", tmp_path, rows=new)
    assert requirements(wheel) == {"numpy"}
    assert from_wheel(wheel, new) == pytest.approx(alone.model().predict(new))


def test_its_model_refuses_what_it_does_not_declare(alone, tmp_path):
    new = table(5, 1)
    with pytest.raises(InputError, match="ridge cannot explain its predictions"):
        alone.model().explain(new)
    with pytest.raises(InputError, match="ONNX cannot hold a ridge model"):
        alone.package("onnx", tmp_path, rows=new)


def test_promoted_trial_is_trained_again_on_every_fold(tmp_path):
    search = {"algorithm": "asha", "min_budget": 10, "max_budget": 90}
    study = finished(tmp_path, study_of(table(300, 0), search=search, data={"folds": 3}), 9)
    jobs = study.snapshot().jobs.values()
    assert any(getattr(job.job, "parent", None) for job in jobs)
    assert rmse(study.model(), table(500, 1)) < 0.35


def test_it_joins_a_blend_beside_lightgbm(tmp_path):
    spec = study_of(
        table(300, 0, step=1),
        model=["lightgbm", "ridge"],
        final={"ensemble": "auto"},
        data={"folds": 2},
        search={"max_budget": 100},
    )
    study = finished(tmp_path, spec, 3)
    model, new = study.model(), table(500, 1, step=1)
    assert {member.booster for member in model.ensemble.members} == {"lightgbm", "ridge"}
    line = np.column_stack([new[list(SLOPES)], np.ones(len(new))])
    least_squares = np.linalg.lstsq(line, new.y)[1][0]
    assert rmse(model, new) < np.sqrt(least_squares / len(new))  # No line could do as well.
    wheel = study.package("python", tmp_path, rows=new)
    assert requirements(wheel) == {"numpy", "llvmlite"}
    assert from_wheel(wheel, new) == pytest.approx(model.predict(new))


def test_only_lightgbm_gets_generated_features():
    spec = study_of(table(100, 0), model=["lightgbm", "ridge"], final={"ensemble": "auto"})
    portfolio = resolve(spec).plan.portfolio
    with_features = {config["model"] for config in portfolio if "features.means" in config}
    assert {config.get("model") for config in portfolio} == {None, "lightgbm", "ridge"}
    assert with_features == {"lightgbm"}


ROWS = table(100, 0)


@pytest.mark.parametrize(
    ("frame", "keys", "refusal"),
    [
        (ROWS.assign(y=np.arange(100) % 2), {}, "the task is binary, and ridge learns only"),
        (ROWS.assign(d=["p", "q"] * 50), {}, 'no categories, and column "d" holds them'),
        (ROWS.assign(b=ROWS.b.shift()), {}, 'no missing values, and column "b" has some'),
        (ROWS, {"data": {"margin": "c"}}, "data.margin: ridge cannot start from one"),
        (ROWS, {"metric": "mae"}, "ridge has no objective for mae"),
        (ROWS.abs(), {"metric": "rmsle"}, "ridge has no objective for rmsle"),
        (ROWS, {"resources": {"gpus": 1}}, "ridge trains only on CPUs"),
        (ROWS, {"resources": {"actors": 2}}, "a ridge job has one actor"),
        (ROWS, {"params": {"penalty": -1}}, "the penalty is negative"),
        (ROWS, {"params": {"penalti": 1}}, 'Did you mean "penalty"'),
        (
            ROWS,
            {"model": ["lightgbm", "ridge"], "params": {"monotone_constraints": {"a": 1}}},
            "monotone_constraints: ridge has none",
        ),
    ],
)
def test_planning_refuses_what_it_does_not_declare(frame, keys, refusal):
    with pytest.raises(InputError, match=refusal):
        resolve(study_of(frame, **keys))


def test_planning_refuses_a_large_table(tmp_path):
    table(600, 0).to_csv(tmp_path / "train.csv", index=False)
    refused = pytest.raises(InputError, match="ridge takes only a table that fits in memory")
    with in_place.pool(tmp_path / "store", cells=1000), refused:
        resolve(study_of(str(tmp_path / "train.csv")))
