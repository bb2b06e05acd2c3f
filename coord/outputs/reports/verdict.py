"""Which of several studies is the best, if the rows that they share can tell."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from coord.blending import difference
from coord.blending.difference import Difference
from coord.data import copies
from coord.errors import CoordError
from coord.metrics import is_users_metric, scoring
from coord.outputs import held_out
from coord.outputs.held_out import PredictedRows
from coord.outputs.reports.subject import Subject
from coord.outputs.reports.templates import signed
from coord.storage import Matrix, matrices

MOST_TEST_ROWS = 50_000  # The report predicts them, so a larger set is sampled.
LEAST_SHARED = 0.5  # Of the smallest validation set. Fewer equal rows may be so by chance.


@dataclass(frozen=True)
class Verdict:
    """Studies are named by their signatures."""

    reason: str
    winners: list[str] = field(default_factory=list)
    leader: str | None = None  # It scores best on the shared rows, perhaps by chance.
    differences: dict[str, Difference] = field(default_factory=dict)  # Each other, less the leader.


def of(subjects: Sequence[Subject], titles: Mapping[str, str]) -> Verdict:
    """Judge the studies that have a result. `titles` has the words for each, by its signature."""
    if len({(subject.info.metric, subject.info.direction) for subject in subjects}) > 1:
        return _undecided("They have different metrics.")
    scored = [subject for subject in subjects if subject.info.best]
    if len(scored) < 2:
        return _undecided("Fewer than two have a result.")
    if not any(subject.info.task for subject in scored):
        return _by_reported_values(scored, titles)
    try:
        return _by_shared_rows(scored, titles)
    except CoordError as error:
        return _undecided(str(error))


def _undecided(reason: str) -> Verdict:
    return Verdict(f"{reason} So none is marked as the best.")


def _by_reported_values(subjects: Sequence[Subject], titles: Mapping[str, str]) -> Verdict:
    """Judge studies of users' own trials, which have no rows to compare."""
    plan = subjects[0].state.plan
    losses = {}
    for subject in subjects:
        assert subject.info.best
        losses[subject.info.study] = plan.loss(subject.info.best.value)
    winners = [study for study, loss in losses.items() if loss == min(losses.values())]
    names = " and ".join(titles[study] for study in winners)
    verb = "has" if len(winners) == 1 else "have"
    caveat = "Each trial reports only a number, so there is no interval for the difference."
    return Verdict(f"{names} {verb} the best {plan.metric}. {caveat}", winners)


def _by_shared_rows(subjects: Sequence[Subject], titles: Mapping[str, str]) -> Verdict:
    """Mark the leader as the best only if it is surely better than each of the others."""
    plan = subjects[0].state.plan
    if is_users_metric(plan.metric):
        raise CoordError("The metric is its author's code, which a report does not run.")
    if len({subject.info.task for subject in subjects}) > 1:
        raise CoordError("They have different tasks.")
    on_test = _on_shared_test_rows(subjects)
    predicted = on_test or _on_shared_held_out_rows(subjects)
    rows = predicted[0].rows.labels()

    by_study = {}
    for subject, predicted_rows in zip(subjects, predicted, strict=True):
        score = scoring.pooled(subject.state.training_plan, threshold=subject.info.threshold)
        by_study[subject.info.study] = difference.Predictions(predicted_rows.predictions, score)
    losses = {study: plan.loss(side.score(rows, side.values)) for study, side in by_study.items()}
    if not all(map(math.isfinite, losses.values())):
        raise CoordError(f"{plan.metric} is not defined on the rows that they share.")
    leader, *others = sorted(losses, key=losses.__getitem__)
    differences = {
        study: difference.paired(rows, by_study[leader], by_study[study]) for study in others
    }

    unsure = [study for study in others if not differences[study].is_sure]
    rival = (unsure or others)[0]
    shared = f"the {len(rows.y):,} {'test' if on_test else 'held-out'} rows that they share"
    evidence = (
        f"On {shared}, the {plan.metric} of {titles[rival]} differs from that of "
        f"{titles[leader]} by {_describe(differences[rival])}."
    )
    if unsure:
        reason = f"{titles[leader]} and {titles[rival]} are too close to call. {evidence}"
        return Verdict(reason, [], leader, differences)
    reason = f"{titles[leader]} has the best {plan.metric}. {evidence}"
    return Verdict(reason, [leader], leader, differences)


def _describe(gap: Difference) -> str:
    low, high = gap.interval
    return f"{signed(gap.value)} (90% interval: {signed(low)} to {signed(high)})"


def _on_shared_test_rows(subjects: Sequence[Subject]) -> list[PredictedRows]:
    """Return each model's predictions for the test set, or none if that is not one set."""
    tests = []
    for subject in subjects:
        digest = subject.state.training_plan.training.data.test
        if not digest:
            return []
        tests.append(matrices.load(subject.store, digest))
    # Studies may encode one table differently, so it is known by its labels.
    is_shared = all(_have_same_labels(tests[0], test) for test in tests)
    if not is_shared or len(tests[0].y) < difference.FEWEST_ROWS:
        return []
    sample = _sample(tests[0])
    predicted = []
    for subject, test in zip(subjects, tests, strict=True):
        rows = test.take(sample)
        predicted.append(PredictedRows(rows, subject.model.raw(rows.x, rows.margin)))
    return predicted


def _have_same_labels(first: Matrix, second: Matrix) -> bool:
    if first.weight is None or second.weight is None:
        have_same_weights = first.weight is second.weight
    else:
        have_same_weights = np.array_equal(first.weight, second.weight)
    return have_same_weights and np.array_equal(first.y, second.y)


def _sample(rows: Matrix) -> np.ndarray:
    """Return a mask of about `MOST_TEST_ROWS` rows, which keeps each query whole."""
    units = rows.units
    draws = np.random.default_rng(0).random(units.max() + 1)
    return np.asarray(draws[units] < MOST_TEST_ROWS / len(units))


def _on_shared_held_out_rows(subjects: Sequence[Subject]) -> list[PredictedRows]:
    """Return each study's predictions for the rows that all of them held out, in one order."""
    plans = [subject.state.training_plan for subject in subjects]
    # A model that is tested on new groups or later rows has the harder task, on the same rows.
    if len({plan.training.data.apart for plan in plans}) > 1:
        raise CoordError("They hold rows out in different ways.")
    held = [held_out.read(subject.state, subject.store) for subject in subjects]
    hashes = [copies.fingerprints(predicted.rows) for predicted in held]
    matches = np.array([held_out.match(hashes[0], offered) for offered in hashes])
    is_shared = (matches >= 0).all(axis=0)
    smallest = min(len(predicted.rows.y) for predicted in held)
    shared = [
        predicted.take(places[is_shared]) for predicted, places in zip(held, matches, strict=True)
    ]
    are_enough = is_shared.sum() >= max(difference.FEWEST_ROWS, LEAST_SHARED * smallest)
    if not are_enough or not all(_have_same_labels(shared[0].rows, other.rows) for other in shared):
        raise CoordError("They are scored on different rows.")
    return shared
