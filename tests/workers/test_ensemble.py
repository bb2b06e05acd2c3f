import json

import numpy as np
import pytest

import coord
from coord.client import resolve
from coord.schema.events import Result
from coord.state import views
from tests.support import samples
from tests.support.studio import Studio
from tests.support.virtual import Simulation
from workers.engines import ensemble

pytestmark = pytest.mark.slow


def squared(predictions):
    return float(np.square(predictions).mean())


def test_selection_pairs_errors_that_cancel_and_leaves_out_the_rest():
    errors = {"a": [1.0, 1.0], "b": [-2.0, -2.0], "twin": [1.1, 1.1], "bad": [9.0, -9.0]}
    predictions = {name: np.array(row) for name, row in errors.items()}
    assert ensemble.select(predictions, squared, 3) == pytest.approx({"a": 2 / 3, "b": 1 / 3})
    assert ensemble.select(predictions, squared, 1) == {"a": 1}


def test_selection_keeps_to_its_size():
    predictions = dict(enumerate(np.random.default_rng(0).normal(size=(30, 500))))
    weights = ensemble.select(predictions, squared, 4)
    assert len(weights) == 4 and sum(weights.values()) == pytest.approx(1)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_ensemble_saves_loads_and_predicts_its_reported_scores(tmp_path, tables, task):
    spec = {"data": tables[task], "model": ["lightgbm", "xgboost"], "final": {"ensemble": 3}}
    studio = Studio(tmp_path, spec | {"search": {"max_budget": 60}})
    for trials in 6, 16:  # The second goes on, and chooses again.
        state, path = studio.run(trials)
        info = views.summary(state, 0)
        members = info["ensemble"]["members"]
        assert 1 < len(members) <= 3 and info["best"]["value"] < info["ensemble"]["single"]
        assert len(list(path.glob("member-*"))) == len(members)
        for part in "valid", "test":
            table = coord.load_model(path).predict_table(tables[task][part])
            table.to_pandas().to_csv(tmp_path / "out.csv", index=False)
            loss = samples.loss(tmp_path / "out.csv", tables[task][part])
            assert loss == pytest.approx(info["best"]["metrics"][part][info["metric"]], abs=1e-7)
    assert {member.booster for member in state.final.job.members} == {"lightgbm", "xgboost"}
    assert json.loads((path / "model.json").read_text())["format"] == 10
    assert resolve(path / "study.json").plan.signature() == state.signature


def test_search_ends_early_enough_for_the_ensemble_to_score_the_test_set(tables):
    def seconds(row_seconds):
        spec = {"data": tables["binary"], "final": {"ensemble": 4}, "stop": {"seconds": 20}}
        resolved = resolve(spec)

        def train(job):
            return 0.5, Result(value=1 / (1 + (job.trial or 0)), model="m", row_seconds=row_seconds)

        simulation = Simulation(2, train, tick=0.05)
        simulation.now = 1
        state = simulation.submit(resolved.plan, resolved.settings).state
        simulation.run()
        return state.search_seconds(simulation.now)

    # Four members, and a thousand rows.
    early = [seconds(0) - seconds(row_seconds) for row_seconds in (0.00025, 1)]
    assert early == pytest.approx([1, 2], abs=0.4)
