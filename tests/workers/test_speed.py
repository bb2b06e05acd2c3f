"""final.speed and final.max_latency_ms, with the real engines in this process."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

import coord
from coord.blending.fitting import Fitter
from coord.client import resolve
from coord.errors import InputError
from coord.outputs import folder
from coord.schema import events
from coord.state import views
from tests.support.studio import Studio
from tests.support.virtual import replayed

pytestmark = pytest.mark.slow


def table(task, rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    y = frame.a * frame.b + np.sin(2 * frame.c) + rng.normal(0, 0.5, rows)
    return frame.assign(y=y > 0 if task == "binary" else 1e6 + 1e4 * y)


@pytest.fixture(scope="module", params=["binary", "regression"])
def searched(request, tmp_path_factory):
    test = table(request.param, 3000, 1)
    data = {"train": table(request.param, 1500, 0), "test": test, "label": "y", "folds": 4}
    spec = {"data": data, "search": {"max_budget": 100}, "final": {"speed": "best"}}
    studio = Studio(tmp_path_factory.mktemp("speed"), spec)
    studio.run(5)
    return studio, test


def ended_with(searched, tmp_path, **changes):
    """Run the final job again under another plan. Return the summary, model and test loss."""
    studio, test = searched
    state = replayed(studio.signature, studio.history).state
    state.plan = state.plan.model_copy(update=changes)
    job = state.candidates.selection_job("final-again", is_final=True)
    resolved, studio.resolved = studio.resolved, replace(studio.resolved, plan=state.plan)
    _, result = studio.train(job)
    studio.resolved = resolved
    state.apply(0, events.Queued(job=job))
    state.apply(0, events.Finished(job=job.id, attempt=1, result=result))
    model = coord.load_model(folder.write(state, studio.store, 0, folder=tmp_path / str(changes)))
    if model.classes is None:
        loss = root_mean_squared_error(test.y, model.predict(test))
    else:
        loss = log_loss(test.y, model.predict_proba(test))
    assert result.metrics["test"][state.plan.metric] == pytest.approx(loss)
    return views.summary(state, 0), model, loss


def test_balanced_ships_a_part_of_the_best_blend_that_loses_little(searched, tmp_path):
    best, of_best, best_loss = ended_with(searched, tmp_path, speed="best")
    info, model, loss = ended_with(searched, tmp_path, speed="balanced")
    assert best.speed is None and info.speed.times_as_fast > 2
    assert len(model.ensemble.members) < len(of_best.ensemble.members) / 2
    gap = best.expected.untuned - best.expected.value
    assert loss - best_loss < 0.2 * gap
    assert 0 <= info.expected.value - best.expected.value < 0.2 * gap


def test_what_drawn_trials_gain_is_expected_only_beyond_its_luck(searched):
    studio, _ = searched
    job = replayed(studio.signature, studio.history).state.candidates.selection_job("s", False)

    def result_with(candidates):
        return studio.train(job.model_copy(update={"candidates": candidates}))[1]

    untuned, *others = job.candidates
    drawn = [one.model_copy(update={"is_drawn": True}) for one in others]
    planned, lucky = result_with(job.candidates), result_with([untuned, *drawn])
    assert planned.expected.value < lucky.expected.value < result_with([untuned]).expected.value
    assert planned.luck == 0 and planned.folds == lucky.folds
    assert lucky.luck == pytest.approx(lucky.expected.value - planned.expected.value, rel=0.06)


@pytest.mark.parametrize("is_final", [False, True])
@pytest.mark.parametrize("undrawn", [1, 2])
def test_drawn_trials_may_have_more_folds_than_all_the_others(searched, undrawn, is_final):
    studio, _ = searched
    job = replayed(studio.signature, studio.history).state.candidates.selection_job("s", is_final)
    short = [one.model_copy(update={"scored": one.scored[:2]}) for one in job.candidates[:undrawn]]

    def result_with(is_drawn):
        others = [one.model_copy(update={"is_drawn": is_drawn}) for one in job.candidates[undrawn:]]
        return studio.train(job.model_copy(update={"candidates": short + others}))[1]

    planned, lucky = result_with(False), result_with(True)
    assert len(lucky.folds) == 4 and lucky.folds == planned.folds and lucky.luck > 0
    assert lucky.luck == pytest.approx(lucky.expected.value - planned.expected.value, rel=0.1)


def test_a_part_that_seems_to_gain_is_expected_to_be_no_better(searched, tmp_path, monkeypatch):
    def weights_that_spoil_the_blend(self, margins, *arguments):
        fitted = fit(self, margins, *arguments)
        if len(margins) < 5:
            return fitted
        return replace(fitted, weights=dict.fromkeys(margins, 1 / len(margins)))

    fit = Fitter.fit
    monkeypatch.setattr(Fitter, "fit", weights_that_spoil_the_blend)
    best, _, _ = ended_with(searched, tmp_path, speed="best")
    info, _, _ = ended_with(searched, tmp_path, speed="balanced")
    assert info.speed.best_value == pytest.approx(best.expected.value)
    assert info.expected.value >= best.expected.value


def test_fast_ships_a_student_where_no_member_is_fast_enough(searched, tmp_path, monkeypatch):
    monkeypatch.setattr("coord.blending.speed.CATBOOST", 1)
    monkeypatch.setattr("coord.training.distilling.MADE_UP_ROWS", 5000)
    monkeypatch.setattr("coord.training.distilling.ROUNDS", 150)
    best, _, best_loss = ended_with(searched, tmp_path, speed="best")
    info, model, loss = ended_with(searched, tmp_path, speed="fast")
    [member] = model.ensemble.members
    assert info.speed.is_student and member.expansion is None and loss < 1.15 * best_loss
    assert (
        best.expected.value <= info.expected.value and info.expected.low < loss < info.expected.high
    )
    if model.classes is None:
        test = searched[1]
        assert test.y.between(*model.predict_interval(test).T).mean() == pytest.approx(
            0.9, abs=0.03
        )


def test_latency_limit_ships_the_best_blend_under_it(searched, tmp_path, monkeypatch):
    def row_seconds(predict, rows, count):
        return 1e-3 * len(predict.__self__.members)

    monkeypatch.setattr("coord.blending.timing.row_seconds", row_seconds)
    shipped = {}
    for limit in 100, 4, 0.5:
        info, model, _ = ended_with(searched, tmp_path, max_latency_ms=limit)
        shipped[limit] = len(model.ensemble.members), info.latency_ms
    assert shipped[100][0] > 4 and 1 <= shipped[4][0] <= 3 and shipped[4][1] < 4
    assert shipped[0.5][0] == 1 and shipped[0.5][1] > 0.5


def test_one_model_cannot_be_made_fast():
    data = {"train": table("binary", 200, 0), "label": "y"}
    with pytest.raises(InputError, match='final.speed: "fast" needs a blend'):
        resolve({"data": data, "model": "lightgbm", "final": {"speed": "fast"}})
