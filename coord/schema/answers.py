"""Turn what a user's trial answered into a result."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from coord.schema.results import TrialResult


def result(answer: Any, metric: str) -> TrialResult | None:
    """Read a number, or a mapping that has `metric`. Return None if that is no finite number."""
    values = answer if isinstance(answer, Mapping) else {metric: answer}
    finite = {str(key): float(value) for key, value in values.items() if _is_finite(value)}
    if metric not in finite:
        return None
    return TrialResult(value=finite[metric], metrics={"valid": finite})


def _is_finite(value: Any) -> bool:
    try:
        return isinstance(value, numbers.Real) and math.isfinite(value)
    except OverflowError:
        return False
