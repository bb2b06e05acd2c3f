"""The attributes of an estimator that an earlier release pickled.

The model's files are upgraded as any folder is.
"""

from typing import Any

_UNKNOWN_VERSION = "1"  # Lower than that of any wheel whose study's time is known.


def upgraded(state: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes with those that were added since. `defaults` are the arguments'."""
    state = defaults | state
    if "_files" not in state:
        return state
    # At first only scikit-learn kept the columns' names, and only if they were all text.
    names = list(state.get("feature_names_in_", [])) or None
    return {"_names": names, "_version": _UNKNOWN_VERSION} | state
