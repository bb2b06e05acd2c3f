import numpy as np
import pytest

from coord.blending import weights


def squared(errors):
    return float(np.square(errors).mean())


def test_errors_that_cancel_are_paired_and_a_bad_member_is_left_out():
    errors = {0: np.array([1.0, 1.0]), 1: np.array([-2.0, -2.0]), 2: np.array([9.0, -9.0])}
    assert weights.select(errors, squared) == pytest.approx({0: 2 / 3, 1: 1 / 3})


def test_member_with_fewer_folds_counts_only_on_its_own_rows():
    margins = {0: np.array([2.0, 2.0, 5.0]), 1: np.array([-2.0, -2.0])}
    assert weights.select(margins, squared) == {0: 0.5, 1: 0.5}
    assert weights.blended(margins, {0: 0.75, 1: 0.25}).tolist() == [1, 1, 5]


def test_selection_of_one_takes_the_best_alone():
    errors = {0: np.array([-2.0, -2.0]), 1: np.array([1.0, 1.0]), 2: np.array([1.1, 1.1])}
    assert weights.select(errors, squared, most=1) == {1: 1}


def test_selection_keeps_to_its_size():
    errors = dict(enumerate(np.random.default_rng(0).normal(size=(30, 500))))
    chosen = weights.select(errors, squared, most=4)
    assert len(chosen) == 4 and sum(chosen.values()) == pytest.approx(1)
