"""Whether the code that a stored study holds or names may run here without being asked for."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from coord.base import environment
from coord.errors import InputError, quoted
from coord.metrics import is_users_metric
from coord.schema import Plan, Settings
from coord.schema.spec import Spec
from coord.state import StudyState


def remember(plan: Plan, settings: Settings) -> None:
    """Record that this COORD_HOME submitted the study, if it names any code."""
    if not plan.runs_code and not settings.sources.get("preprocessor"):
        return
    mark = _mark(plan, settings)
    with suppress(OSError):  # Then `--from` asks for --allow-code.
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def require(state: StudyState, spec: Spec, allow_code: bool) -> None:
    """Refuse a study made from a stored one, if it would run code that the user has not allowed.

    Only a study that was submitted from here, and whose code is in the user's own files, is free.
    """
    code = _code_named(spec)
    if allow_code or not code:
        return
    if state.settings.snapshot:
        reason = "whose source is stored in it"
    elif not _mark(state.plan, state.settings).exists():
        reason = "and may have been written by someone else"
    else:
        return
    raise InputError(
        f"Study {state.signature} runs {code}, {reason}. If you trust its code, pass --allow-code."
    )


def _code_named(spec: Spec) -> str | None:
    """Return words for the user's code that a study runs, or None if it runs none."""
    if spec.trial and spec.trial.function:
        return f"the function {spec.trial.function}"
    if spec.trial and spec.trial.command:
        return f"the command {quoted(' '.join(spec.trial.command))}"
    if spec.data and is_users_metric(spec.metric):
        return f"the metric {spec.metric}"
    if spec.data and spec.data.preprocessor:
        return f"the preprocessor {spec.data.preprocessor}"
    return None


def _mark(plan: Plan, settings: Settings) -> Path:
    """Return the path of a file that exists if this very study was submitted from here."""
    # An archive may bring a known signature with another folder or preprocessor.
    identity = [plan.signature(), settings.code_folder, settings.sources.get("preprocessor")]
    name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
    return environment.home() / "trusted" / name
