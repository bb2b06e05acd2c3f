"""Turn what a user's trial answered into a result."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from coord.schema.events import Result


def result(answer: Any, metric: str) -> Result | None:
    """From a number, or a mapping that has `metric`. None if that is not a finite number."""
    values = answer if isinstance(answer, Mapping) else {metric: answer}
    finite = {str(key): float(value) for key, value in values.items() if _is_finite(value)}
    return Result(value=finite[metric], metrics={"valid": finite}) if metric in finite else None


def _is_finite(value: Any) -> bool:
    try:
        return isinstance(value, numbers.Real) and math.isfinite(value)
    except OverflowError:
        return False
