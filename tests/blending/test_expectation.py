from types import SimpleNamespace

import numpy as np
import pytest

from coord.blending import expectation, fitting, shipping
from coord.blending.weights import blended
from coord.schema.jobs import Candidate
from coord.schema.plan import MemberRules
from coord.schema.results import Calibration, StoredModel
from coord.storage import Matrix


def value_with_a_short_member(its_errors, its_weight):
    """One member errs by 5 on the first half of the rows, and by 7 on the other."""
    plan = SimpleNamespace(training=SimpleNamespace(task="regression"), members=MemberRules())
    half = len(its_errors)
    rows = Matrix(np.empty((2 * half, 0)), np.zeros(2 * half))
    fitter = fitting.Fitter(plan, rows, lambda some, found: np.abs(found - some.y).mean())
    each = {0: np.repeat([5.0, 7], half), 1: np.array(its_errors, float)}
    shares = {0: 1 - its_weight, 1: its_weight}
    unseen = blended(each, shares)
    return fitter.value(each, fitting.Fitted(shares, Calibration(), unseen)), unseen.mean()


def test_rows_that_only_a_light_member_predicted_do_not_stand_for_the_blend():
    value, _ = value_with_a_short_member([1] * 20, 0.9)
    assert value == pytest.approx(1.4 + 6 - 5)
    value, on_all_rows = value_with_a_short_member([1] * 20, 0.1)
    assert value == pytest.approx(on_all_rows)


def test_a_gain_that_may_be_luck_is_not_credited_to_the_other_folds():
    value, on_all_rows = value_with_a_short_member([0] * 9 + [9] * 7, 0.9)
    assert value == pytest.approx(on_all_rows) and value < 6


@pytest.mark.parametrize(("gain", "lucky"), [(-1, 0), (0.1, 0.1), (3, 2 * (1 / 15) ** 0.5)])
def test_two_standard_errors_of_a_gain_count_as_luck(gain, lucky):
    """Each of 16 rows gains 1 more or 1 less than `gain`. The later predictions have more rows."""
    rows = Matrix(np.empty((20, 0)), np.zeros(20))
    plan = SimpleNamespace(loss=lambda value: value)
    fitter = fitting.Fitter(plan, rows, lambda some, found: np.abs(found - some.y).mean())
    after = 10 - gain + np.tile([1.0, -1], 10)
    assert fitter.lucky_gain(np.full(16, 10.0), after) == pytest.approx(lucky)


def test_bagging_gains_nothing_with_one_model_each_and_is_capped():
    weights = {0: 0.5, 1: 0.5}
    assert expectation.bagging_gain(0.1, weights, {0: 1, 1: 1}) == 0
    assert expectation.bagging_gain(0.1, weights, {0: 4, 1: 4}) == pytest.approx(0.03)
    assert expectation.bagging_gain(9, weights, {0: 4, 1: 4}) == expectation.MOST_BAGGING


def shipped_folds(weights, rounds, round_trees=1, refit_rounds=0):
    """Each trial has eight folds of those rounds, and a refit if that has any."""

    def model(rounds, **keys):
        return StoredModel(job="", key="", rounds=rounds, trained_rounds=rounds, **keys)

    refit = model(refit_rounds, is_refit=True) if refit_rounds else None
    candidates = {
        trial: Candidate(trial=trial, scored=[model(own, fold=n) for n in range(8)], refit=refit)
        for trial, own in enumerate(rounds)
    }
    plan = SimpleNamespace(training=SimpleNamespace(round_trees=round_trees), refit_weight=5)
    by_trial = shipping.parts(plan, weights, candidates)
    return {trial: [part.model.fold for part in parts] for trial, parts in by_trial.items()}


def test_small_models_all_ship():
    every = list(range(8))
    assert shipped_folds({0: 0.7, 1: 0.3}, [100, 200]) == {0: every, 1: every}


def test_large_models_ship_by_weight_and_leave_no_fold_out():
    found = shipped_folds({0: 0.75, 1: 0.25}, [1000, 1000], round_trees=3)
    assert found == {0: [0, 1, 2, 3, 4, 5], 1: [6, 7]}


def test_refit_ships_first_and_leaves_less_room_for_folds():
    weights, rounds = {0: 0.75, 1: 0.25}, [1000, 1000]
    assert shipped_folds(weights, rounds, 3, refit_rounds=1400) == {0: [None], 1: [None]}
    assert shipped_folds(weights, rounds, 1, refit_rounds=1400) == {0: [None, 0, 1, 2], 1: [None]}
