import math

import pytest

from coord.training.stopping import EarlyStopping


def stopped(losses, **keys):
    stopping = EarlyStopping(**{"budget": 100, "patience": 4} | keys)
    for loss in losses:
        stopping.rounds += 1
        stopping.observe(loss)
        if not stopping.rounds_left:
            break
    return stopping.rounds, stopping.best_round, stopping.converged


def test_fit_stops_after_its_patience_and_a_tie_is_no_gain():
    assert stopped([3, 2, 2, math.nan, 5, 2, 0]) == (6, 2, True)


def test_fit_that_cannot_be_cut_runs_to_its_budget_and_keeps_its_last_round():
    assert stopped(range(9), patience=None, budget=7) == (7, 7, False)


def test_fit_is_pruned_when_twice_its_rounds_would_not_reach_the_threshold():
    losses = [100 - rounds for rounds in range(1, 101)]  # At round 3 that would give 91.
    assert stopped(losses, pruning_threshold=90.5) == (3, 3, True)
    assert stopped(losses, pruning_threshold=91) == (100, 100, False)


def test_patience_grows_with_the_best_round():
    losses = [*range(50, 30, -1), *[40] * 7, 0, *[40] * 50]  # The best are rounds 20 and 28.
    assert stopped(losses) == (24, 20, True)
    assert stopped(losses, patience_share=0.5) == (42, 28, True)


@pytest.mark.parametrize("offset", [0, -2, 1e6])
def test_patient_fit_that_gains_only_a_trace_stops_whatever_its_metric_adds(offset):
    losses = [offset + 1 + 0.5**rounds for rounds in range(1, 31)]
    rounds, best_round, converged = stopped(losses, patience_share=0.4)
    assert (rounds, best_round, converged) == (25, 25, True)
    assert stopped(losses) == (30, 30, False)


def test_patient_fit_goes_on_while_a_tiny_loss_still_shrinks():
    losses = [0.7**rounds for rounds in range(1, 101)]
    assert stopped(losses, patience_share=0.4) == (100, 100, False)
