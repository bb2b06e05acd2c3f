"""What running a grid would do. It plans first, so that a dry run is the real code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from coord.backend import Replay
from coord.base import documents
from coord.client import launch, retention
from coord.client.launch import Launch
from coord.errors import InputError, listed
from coord.grids.gridfile import Grid
from coord.local.link import Link
from coord.planning.resolve import Resolved
from coord.schema import Config, events
from coord.schema.templates import text
from coord.state import StudyState

Action = launch.Action | Literal["register", "cancel", "release"]


@dataclass(frozen=True)
class Options:
    init: bool = False
    cancel: bool = False
    clear: bool = False
    retry: bool = False
    replace: bool = False
    replace_done: bool = False
    git_save: bool = False


@dataclass(frozen=True)
class Step:
    index: int  # In the whole grid, whatever the patterns choose.
    keys: Config  # Those that differ within the grid.
    launch: Launch
    action: Action
    clears: bool = False

    @property
    def signature(self) -> str:
        return self.launch.signature


@dataclass(frozen=True)
class Plan:
    grid: str
    steps: list[Step]
    dropped: dict[str, Action]  # The studies that have left the file.


def plan(link: Link, grid: Grid, patterns: Sequence[str], options: Options) -> Plan:
    differing, steps = documents.differing([member.keys for member in grid.members]), []
    for index, member in enumerate(grid.members):
        resolved = member.resolved
        resolved = launch.with_saved_code(link, resolved) if options.git_save else resolved
        keys = {name: member.keys.get(name) for name in differing}
        steps.append(_step(link, grid, index, keys, resolved, options))
    gone = link.journal.wanted_by(grid.id) - {step.launch.state.signature for step in steps}
    dropped = {s: _letting_go(link, grid, Replay(s).catch_up(link.journal)) for s in sorted(gone)}
    chosen = [step for step in steps if all(_matches(step, one) for one in patterns)]
    if steps and not chosen:
        raise InputError(
            f"No study matches {listed(patterns)}. Write KEY=VALUE as the table shows them, such "
            f"as {listed(_words(steps[0])[-1:])}."
        )
    return Plan(grid.id, chosen, dropped)


def _step(
    link: Link, grid: Grid, index: int, keys: Config, today: Resolved, flags: Options
) -> Step:
    plain = launch.decide(link, today)
    state, decided = plain.state, plain
    wanters = link.journal.wanters(state.signature) if state.exists else set()
    clears = flags.clear and state.exists
    if flags.cancel:
        return Step(index, keys, plain, _letting_go(link, grid, state), clears)
    if clears or not state.exists:
        decided = Launch(today, state, "start")
        return Step(index, keys, decided, "register" if flags.init else "start", clears)
    is_done = state.phase == "finished"
    if flags.init:
        decided = replace(plain, action="keep")
    elif flags.replace_done or (flags.replace and not is_done):
        decided = launch.decide(link, today, anew=True)
    elif flags.retry:
        decided = launch.decide(link, today, retry=True)
    elif state.phase == "failed" or (state.phase == "cancelled" and grid.id in wanters):
        decided = replace(plain, action="keep")  # It stays so until someone asks.
    if wanters - {grid.id} and decided.action in ("update", "amend"):
        # Its name and its limits are someone else's too.
        is_raised = plain.resolved.settings.raises_a_limit(state.settings, state.plan)
        decided = decided if is_raised else replace(decided, action="keep")
    return Step(index, keys, decided, decided.action)


def _letting_go(link: Link, grid: Grid, state: StudyState) -> Action:
    is_going = state.exists and not state.ended
    is_ours = not link.journal.wanters(state.signature) - {grid.id}
    return "cancel" if is_going and is_ours else "release"


def _words(step: Step) -> list[str]:
    return [f"{key}={text(value)}" for key, value in step.keys.items()]


def _matches(step: Step, pattern: str) -> bool:
    """KEY=VALUE must match a whole key and value. Other text may be any part of a value or name."""
    if pattern.startswith("!"):
        return not _matches(step, pattern[1:])
    if "=" in pattern:
        shapes, words = [pattern, f"*.{pattern}"], _words(step)
        is_literal = any(f".{word}".endswith(f".{pattern}") for word in words)
        return is_literal or any(fnmatchcase(word, one) for word in words for one in shapes)
    is_signature = len(pattern) >= 6 and step.signature.startswith(pattern)
    return is_signature or any(fnmatchcase(word, f"*{pattern}*") for word in _words(step))


def commit(link: Link, planned: Plan) -> None:
    for step in planned.steps:
        if step.action not in ("register", "cancel", "release", "keep"):
            launch.check(link, step.launch)
    for signature, action in planned.dropped.items():
        _let_go(link, planned.grid, signature, action, "it left its grid")
    for step in planned.steps:
        if step.clears:
            retention.remove(link, step.launch.state.signature)
        if step.action in ("cancel", "release"):
            _let_go(link, planned.grid, step.signature, step.action, "on request")
        elif step.action == "register":
            launch.register(link, step.launch, planned.grid)
        elif step.action == "keep" and (step.launch.state.ended or step.launch.state.paused):
            launch.want(link, step.launch, planned.grid)
        else:
            launch.commit(link, step.launch, planned.grid)


def _let_go(link: Link, grid: str, signature: str, action: Action, reason: str) -> None:
    if action == "cancel":
        link.journal.tell(signature, events.Ended(state="cancelled", reason=reason))
    link.journal.want(signature, grid, False)
