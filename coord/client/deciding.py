"""Decide what submitting a study would do. Nothing changes here, so a dry run is the real code."""

import logging
from dataclasses import dataclass, replace
from typing import Literal

from coord.backend import Replay
from coord.base import codebase
from coord.client import finding
from coord.errors import listed
from coord.local.link import Link
from coord.planning import fingerprints
from coord.planning.resolve import Resolved
from coord.schema import Plan, TrainingPlan
from coord.state import StudyState

log = logging.getLogger(__name__)

Action = Literal[
    "start",  # It is new.
    "resume",  # It was paused or cancelled, or it failed.
    "continue",  # It has finished, and gets a higher limit.
    "update",  # It is running, and gets other settings.
    "amend",  # It has finished, and gets settings that give it nothing more to do.
    "retry",  # Its failed jobs run again.
    "replace",  # It starts over.
    "keep",  # Nothing changes.
]


@dataclass(frozen=True)
class Launch:
    """A study, and what submitting it does."""

    resolved: Resolved
    state: StudyState  # Of the study that was found. One that replaces it may have another plan.
    action: Action

    @property
    def signature(self) -> str:
        return self.resolved.plan.signature()

    @property
    def stays_ended(self) -> bool:
        """Whether the study has ended, and no job will run."""
        return self.action in ("amend", "keep") and self.state.ended is not None


def decide(link: Link, today: Resolved, retry: bool = False, anew: bool = False) -> Launch:
    """Find the study that these keys, tables and code gave before, and choose what to do with it.

    A study that exists keeps its plan, unless it starts `anew` with `today`'s.
    """
    resolved = finding.stored(link, today)
    state = Replay(resolved.plan.signature()).catch_up(link.journal)
    if not state.exists:
        _warn_of_edited_code(link, resolved)
        return Launch(resolved, state, "start")
    if anew:
        return Launch(today, state, "replace")
    if _differ_in_units(state.plan, resolved.plan):
        resolved = replace(resolved, plan=state.plan)
    if resolved.plan != today.with_code(resolved.plan.code).plan:
        _warn_of_old_defaults(state.signature, today)
    has_failed = state.phase == "failed" or (retry and bool(state.failed()))
    if not has_failed and _was_submitted_here(link, today):
        resolved = _with_pinned_code(resolved, state)
    if retry and has_failed:
        return Launch(resolved, state, "retry")
    return Launch(resolved, state, _action(resolved, state))


def _action(resolved: Resolved, state: StudyState) -> Action:
    # A colleague who only follows a study does not become its owner.
    settings = resolved.settings.model_copy(update={"user": state.settings.user})
    has_new_settings = settings != state.settings
    if state.phase == "finished":
        if resolved.settings.raises_a_limit(state.settings, resolved.plan):
            return "continue"
        return "amend" if has_new_settings else "keep"
    if state.ended or state.paused:
        return "resume"
    return "update" if has_new_settings else "keep"


def _differ_in_units(stored: Plan, planned: Plan) -> bool:
    """Say whether two plans with one signature scale their labels or weights differently."""
    if not (isinstance(stored, TrainingPlan) and isinstance(planned, TrainingPlan)):
        return False
    return stored.training.data.units != planned.training.data.units


def _was_submitted_here(link: Link, resolved: Resolved) -> bool:
    """Say whether the study came from such a file. The code in an imported one is a stranger's."""
    keys = resolved.fingerprint, resolved.bare_fingerprint
    return any(link.journal.recall(key) for key in keys if key)


def _with_pinned_code(resolved: Resolved, state: StudyState) -> Resolved:
    """Return the study with the commit that it was pinned to, if it was."""
    pinned = state.settings.snapshot
    if not pinned or pinned == resolved.settings.snapshot:
        return resolved
    log.warning(
        "Study %s keeps the code of commit %.12s, from which the files that it imports or names "
        "have not changed. --replace starts it over with today's.",
        state.signature,
        pinned.commit,
    )
    return resolved.with_settings(snapshot=pinned)


def _warn_of_old_defaults(signature: str, today: Resolved) -> None:
    warning = f"Study {signature} keeps its old defaults, with its split and its columns."
    chosen = today.dataset.chosen if today.dataset else {}
    columns = [chosen[key] for key in ("group", "time") if key in chosen]
    if columns:
        warning += f" Its score may be flattering: today's split would go by {listed(columns)}."
    log.warning("%s --replace takes today's.", warning)


def _warn_of_edited_code(link: Link, resolved: Resolved) -> None:
    last = link.journal.recall(fingerprints.of_file(resolved.study))
    if not last or last.plan.code == resolved.plan.code:
        return
    edited = codebase.edited(last.plan.code, [resolved.folder])
    if edited:
        log.warning(
            "%s changed after study %s was submitted, so this is a new study.",
            listed(edited, 3),
            last.plan.signature(),
        )
