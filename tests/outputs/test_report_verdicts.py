"""What a report concludes: whether more time would help, and which study is the best."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

import coord
from coord.client import resolve
from coord.outputs import held_out
from coord.outputs.reports import outlook, verdict
from coord.schema.results import TrialResult
from coord.state import views
from tests.support import samples, trials
from tests.support.studio import Studio
from tests.support.virtual import Simulation


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ([5, 4, 3], "too few trials to tell whether more time would help: 3 scored."),
        ([9, 8, 7, 6, 5, 9, 9, 9, 4, 9], "may help: the second half of the search improved"),
        ([9, 8, 7, 6, 5, 9, 9, 9, 4, 9], "by 20.0%."),
        (
            [9, 8, 7, 6, 5, 9, 9, 9, 9, 9],
            "unlikely to help much: the second half of the search did",
        ),
        ([9, 8, 7, 6, 5, 9, 9, 9, 4.999, 9], "by under 0.2%."),
    ],
)
def test_outlook_goes_by_the_second_half_of_the_search(values, said):
    resolved = resolve(trials.study("random", {"trials": len(values)}))
    simulation = Simulation(1, lambda job: (1, TrialResult(value=values[job.trial])))
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run()
    assert said in outlook.sentence(views.summary(state, simulation.now), state)


def fixed(home, name, data, **params):
    """Return a study of one fit with those parameters."""
    search = {"algorithm": "none", "max_budget": 20}
    spec = {"name": name, "data": data, "params": params, "search": search}
    return coord.load_study(Studio(home, spec).run(1)[1])


def judged(*studies):
    subjects = [study.subject() for study in studies]
    return verdict.of(subjects, {subject.info.study: subject.title for subject in subjects})


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COORD_HOME", str(tmp_path))
    return tmp_path


def test_no_study_is_the_best_inside_the_noise(home):
    test = samples.frame("binary", 800, 1)
    data = {"train": samples.frame("binary", 600, 0), "test": test, "label": "y"}
    first = fixed(home, "first", data, max_bin=40)
    second = fixed(home, "second", data, max_bin=40, min_data_in_leaf=21)
    slow = fixed(home, "slow", data, learning_rate=0.001)
    assert judged(first, slow).winners == [first.signature]

    result = judged(first, second, slow)
    assert not result.winners and "too close to call" in result.reason
    leader, rival = (first, second) if result.leader == first.signature else (second, first)
    row_losses = []
    for study in leader, rival:
        chances = study.model().predict_proba(test)
        row_losses.append(-np.log(np.where(test.y == "yes", chances[:, 1], chances[:, 0])))
    gaps = row_losses[1] - row_losses[0]
    difference = result.differences[rival.signature]
    assert difference.first == pytest.approx(log_loss(test.y, leader.model().predict_proba(test)))
    assert difference.value == pytest.approx(gaps.mean()) and gaps.mean() > 0
    assert difference.reach == pytest.approx(1.645 * gaps.std() / len(gaps) ** 0.5, rel=0.4)


def test_without_a_test_set_studies_are_compared_on_the_rows_that_all_held_out(home):
    data = {"train": samples.frame("binary", 600, 0), "label": "y"}
    holdout = fixed(home, "holdout", data, learning_rate=0.1)
    folds = fixed(home, "folds", data | {"folds": 3}, learning_rate=0.001)
    result = judged(folds, holdout)
    assert result.winners == [holdout.signature] and "the 120 held-out rows" in result.reason
    assert result.differences[folds.signature].first == pytest.approx(holdout.best.value)

    other = fixed(home, "other", data | {"train": samples.frame("binary", 600, 2)}, max_bin=40)
    result = judged(holdout, other)
    assert not result.winners and "scored on different rows" in result.reason


def test_equal_rows_are_matched_in_order_and_once():
    places = held_out.match(np.array([7, 3, 7, 7, 9]), np.array([3, 7, 5, 7]))
    assert places.tolist() == [1, 0, 3, -1, -1]
