"""Whether a score on new rows is what was expected, given how hard those rows are."""

import math
from dataclasses import dataclass
from typing import Literal

from coord.blending.expectation import WIDTH
from coord.metrics import is_custom
from coord.schema import Plan
from coord.schema.results import Expected

Verdict = Literal["as expected", "better", "worse"]

MOST_NOISE = 2  # Times what is usual for a sample of its size.


@dataclass(frozen=True)
class Sample:
    """What was measured on the new rows."""

    value: float
    error: float  # The standard error of `value`.
    constant: float | None  # The score of the best prediction that uses no feature.
    paired_error: float  # The standard error of the difference between those two.
    relative_size: float  # Their number, over that of the rows that `Expected` comes from.


def judge(plan: Plan, expected: Expected, sample: Sample) -> tuple[Verdict, tuple[float, float]]:
    """Return the verdict, and the range of scores that count as expected.

    Rows on which a constant scores better are easier for any model, as when a class gets rarer.
    So a score is better or worse only if it is so both plainly and beside the constant's.
    """
    best, worst = _expected_losses(plan, expected, sample)
    loss = plan.loss(sample.value)
    verdict: Verdict = "as expected"
    if loss > worst:
        verdict = "worse"
    elif loss < best:
        verdict = "better"
    low, high = sorted([plan.loss(best), plan.loss(worst)])  # `loss` is its own inverse.
    return verdict, (low, high)


def _expected_losses(plan: Plan, expected: Expected, sample: Sample) -> tuple[float, float]:
    """Return the best and the worst loss that count as expected."""
    expected_loss = plan.loss(expected.value)
    reach = _reach_of_chance(expected, sample)
    best = expected_loss - reach
    worst = expected_loss + reach
    if sample.constant is None:
        return best, worst

    constant_now = plan.loss(sample.constant)
    had_skill = True
    if expected.constant is not None:
        constant_then = plan.loss(expected.constant)
        had_skill = expected_loss < constant_then
        moved = _moved_with_constant(plan, expected_loss, constant_then, constant_now)
        best = min(best, moved - reach)
        worst = max(worst, moved + reach)

    # Whatever was expected, losing to a constant is no success.
    noise = WIDTH * sample.paired_error
    best = min(best, constant_now - noise)
    if had_skill:
        worst = min(worst, constant_now + noise)
    return best, worst


def _reach_of_chance(expected: Expected, sample: Sample) -> float:
    """Return how far chance moves a score from the expected one, in nine samples of ten."""
    of_expectation = WIDTH * expected.error or (expected.high - expected.low) / 2
    usual_for_size = of_expectation / math.sqrt(sample.relative_size)
    # A far worse model also has a noisier score, which must not excuse it.
    of_sample = min(WIDTH * sample.error, MOST_NOISE * usual_for_size) or usual_for_size
    return math.hypot(of_expectation, of_sample)


def _moved_with_constant(
    plan: Plan, loss: float, constant_then: float, constant_now: float
) -> float:
    """Return the loss that closes as much of the gap from the constant's to a perfect one."""
    perfect = 0 if plan.direction == "min" else -1
    if is_custom(plan.metric) or constant_then <= perfect:  # Its best value is not known.
        return loss + constant_now - constant_then
    return perfect + (loss - perfect) * (constant_now - perfect) / (constant_then - perfect)
