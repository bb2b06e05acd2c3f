"""Whether a score on new rows is what was expected, given how hard those rows are."""

import math
from dataclasses import dataclass
from typing import Literal

from coord.blending.expectation import WIDTH
from coord.metrics import is_custom
from coord.schema import Plan
from coord.schema.results import Expected

Verdict = Literal["as expected", "better", "worse"]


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
    loss, reach = plan.loss(sample.value), _reach(expected, sample)
    plain = plan.loss(expected.value)
    best, worst = plain - reach, plain + reach
    if sample.constant is not None:
        constant = plan.loss(sample.constant)
        if expected.constant is not None:
            moved = _moved(plan, plain, plan.loss(expected.constant), constant)
            best, worst = min(best, moved - reach), max(worst, moved + reach)
        # Whatever was expected, losing to a constant is no success.
        noise = WIDTH * sample.paired_error
        had_skill = expected.constant is None or plain < plan.loss(expected.constant)
        best = min(best, constant - noise)
        if had_skill:
            worst = min(worst, constant + noise)
    verdict: Verdict = "as expected"
    if loss > worst:
        verdict = "worse"
    elif loss < best:
        verdict = "better"
    low, high = sorted([plan.loss(best), plan.loss(worst)])
    return verdict, (low, high)


def _reach(expected: Expected, sample: Sample) -> float:
    """Return how far chance moves a score from the expected one, in nine samples of ten."""
    own = WIDTH * expected.error or (expected.high - expected.low) / 2
    usual = own / math.sqrt(sample.relative_size)
    # A far worse model also has a noisier score, which must not excuse it.
    return math.hypot(own, min(WIDTH * sample.error, 2 * usual) or usual)


def _moved(plan: Plan, expected: float, then: float, now: float) -> float:
    """Return the loss that closes as much of the gap from the constant's to a perfect one."""
    perfect = 0 if plan.direction == "min" else -1
    if is_custom(plan.metric) or then <= perfect:  # Its best value is not known.
        return expected + now - then
    return perfect + (expected - perfect) * (now - perfect) / (then - perfect)
