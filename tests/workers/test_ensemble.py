import json

import pytest

import coord
from coord.client import resolve
from coord.schema.results import TrialResult
from coord.state import views
from tests.support import samples
from tests.support.studio import Studio
from tests.support.virtual import Simulation, with_final_stage

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_ensemble_saves_loads_and_predicts_its_reported_scores(tmp_path, tables, task):
    spec = {"data": tables[task], "model": ["lightgbm", "xgboost"], "final": {"ensemble": 3}}
    studio = Studio(tmp_path, spec | {"search": {"max_budget": 60}})
    for trials in 6, 16:  # The second goes on, and chooses again.
        state, path = studio.run(trials)
        info = views.summary(state, 0)
        members = info.ensemble.members
        assert 1 < len(members) <= 3 and info.best.value < info.ensemble.single
        assert len(list(path.glob("member-*"))) == len(members)
        for part in "valid", "test":
            table = coord.load_model(path).predict_table(tables[task][part])
            table.to_pandas().to_csv(tmp_path / "out.csv", index=False)
            loss = samples.loss(tmp_path / "out.csv", tables[task][part])
            assert loss == pytest.approx(info.best.metrics[part][info.metric], rel=1e-6)
    offered = {state.plan.training.choose(one.config)[0] for one in state.final.job.candidates}
    assert offered == {"lightgbm", "xgboost"}
    assert json.loads((path / "model.json").read_text())["format"] == 10
    assert resolve(path / "study.json").plan.signature() == state.signature


def test_search_ends_early_enough_for_the_ensemble_to_score_the_test_set(tables):
    def seconds(row_seconds):
        spec = {"data": tables["binary"], "final": {"ensemble": 4}, "stop": {"seconds": 20}}
        resolved = resolve(spec)

        def train(job):
            return 0.5, TrialResult(
                value=1 / (1 + (job.trial or 0)), model="m", bulk_row_seconds=row_seconds
            )

        simulation = Simulation(2, with_final_stage(resolved.plan, train), tick=0.05)
        simulation.now = 1
        state = simulation.submit(resolved.plan, resolved.settings).state
        simulation.run()
        return state.search_seconds(simulation.now)

    # Four members, and a thousand rows.
    early = [seconds(0) - seconds(row_seconds) for row_seconds in (0.00025, 1)]
    assert early == pytest.approx([1, 2], abs=0.4)
