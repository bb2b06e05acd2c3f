"""What running a grid would do. It plans first, so that a dry run is the real code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from coord.backend import Replay
from coord.base import documents
from coord.client import deciding, launch, retention
from coord.client.deciding import Launch
from coord.errors import InputError, listed
from coord.grids.gridfile import Grid
from coord.local.link import Link
from coord.planning.resolve import Resolved
from coord.schema import Config, events
from coord.schema.templates import text
from coord.state import StudyState

# To release a study is to stop wanting it, and to leave it as it is.
Action = deciding.Action | Literal["register", "cancel", "release"]

SHORTEST_PREFIX = 6  # Of a signature in a pattern. A shorter one may well be part of a value.


@dataclass(frozen=True)
class Options:
    """The options of `coord grid` that decide what happens to a study."""

    init: bool = False
    cancel: bool = False
    clear: bool = False
    retry: bool = False
    replace: bool = False
    replace_done: bool = False
    git_save: bool = False


@dataclass(frozen=True)
class Step:
    """What happens to one study of a grid."""

    index: int  # In the whole grid, whatever the patterns choose.
    keys: Config  # Those that differ within the grid.
    launch: Launch
    action: Action
    clears: bool = False  # The study is deleted first.

    @property
    def signature(self) -> str:
        return self.launch.signature


@dataclass(frozen=True)
class Plan:
    grid: str
    steps: list[Step]
    dropped: dict[str, Action]  # The studies that have left the file.


def plan(link: Link, grid: Grid, patterns: Sequence[str], options: Options) -> Plan:
    """Decide on each study that matches all the patterns, and on those that have left the file."""
    differing = documents.differing([member.keys for member in grid.members])
    steps = []
    for index, member in enumerate(grid.members):
        resolved = member.resolved
        if options.git_save:
            resolved = launch.with_saved_code(link, resolved)
        decided, action = _decide(link, grid, resolved, options)
        keys = {name: member.keys.get(name) for name in differing}
        clears = options.clear and decided.state.exists
        steps.append(Step(index, keys, decided, action, clears))
    chosen = [step for step in steps if all(_matches(step, pattern) for pattern in patterns)]
    if steps and not chosen:
        example = _words(steps[0])[-1:]
        raise InputError(
            f"No study matches {listed(patterns)}. Write KEY=VALUE as the table shows them, such "
            f"as {listed(example)}."
        )
    return Plan(grid.id, chosen, _dropped(link, grid, steps))


def _decide(link: Link, grid: Grid, today: Resolved, options: Options) -> tuple[Launch, Action]:
    plain = deciding.decide(link, today)
    state = plain.state
    if options.cancel:
        return plain, _letting_go(link, grid, state)
    if options.clear or not state.exists:
        return Launch(today, state, "start"), "register" if options.init else "start"
    wanters = link.journal.wanters(state.signature)
    was_given_up = state.phase == "failed" or (state.phase == "cancelled" and grid.id in wanters)
    if options.init:
        decided = replace(plain, action="keep")
    elif options.replace_done or (options.replace and state.phase != "finished"):
        decided = deciding.decide(link, today, anew=True)
    elif options.retry:
        decided = deciding.decide(link, today, retry=True)
    elif was_given_up:  # It stays so until someone asks.
        decided = replace(plain, action="keep")
    else:
        decided = plain
    # The name and the limits of a study that others want are theirs too. A limit may only rise.
    is_shared = bool(wanters - {grid.id})
    raises_a_limit = plain.resolved.settings.raises_a_limit(state.settings, state.plan)
    if is_shared and decided.action in ("update", "amend") and not raises_a_limit:
        decided = replace(decided, action="keep")
    return decided, decided.action


def _dropped(link: Link, grid: Grid, steps: list[Step]) -> dict[str, Action]:
    present = {step.launch.state.signature for step in steps}
    dropped = {}
    for signature in sorted(link.journal.wanted_by(grid.id) - present):
        state = Replay(signature).catch_up(link.journal)
        dropped[signature] = _letting_go(link, grid, state)
    return dropped


def _letting_go(link: Link, grid: Grid, state: StudyState) -> Action:
    """Return "cancel" for a study that is going on for this grid alone, and else "release"."""
    is_going = state.exists and not state.ended
    is_shared = bool(link.journal.wanters(state.signature) - {grid.id})
    return "cancel" if is_going and not is_shared else "release"


def _words(step: Step) -> list[str]:
    return [f"{key}={text(value)}" for key, value in step.keys.items()]


def _matches(step: Step, pattern: str) -> bool:
    """Say whether a pattern chooses a study.

    KEY=VALUE must match a whole key and value. Other text may be any part of one, or begin the
    study's signature.
    """
    if pattern.startswith("!"):
        return not _matches(step, pattern[1:])
    if "=" in pattern:
        return any(_matches_whole(word, pattern) for word in _words(step))
    if len(pattern) >= SHORTEST_PREFIX and step.signature.startswith(pattern):
        return True
    return any(fnmatchcase(word, f"*{pattern}*") for word in _words(step))


def _matches_whole(word: str, pattern: str) -> bool:
    """Say whether KEY=VALUE matches a word. Its key may leave out the sections before a dot."""
    if f".{word}".endswith(f".{pattern}"):  # A list's brackets are then no wildcard.
        return True
    return fnmatchcase(word, pattern) or fnmatchcase(word, f"*.{pattern}")


def commit(link: Link, planned: Plan) -> None:
    """Check every study that is to run, and only then do what was planned."""
    for step in planned.steps:
        if step.action not in ("register", "cancel", "release", "keep"):
            launch.check(link, step.launch)
    for signature, action in planned.dropped.items():
        _let_go(link, planned.grid, signature, action, "it left its grid")
    for step in planned.steps:
        _take(link, planned.grid, step)


def _take(link: Link, grid: str, step: Step) -> None:
    state = step.launch.state
    if step.clears:
        retention.remove(link, state.signature)
    if step.action in ("cancel", "release"):
        _let_go(link, grid, step.signature, step.action, "on request")
    elif step.action == "register":
        launch.register(link, step.launch, grid)
    elif step.action == "keep" and (state.ended or state.paused):
        launch.want(link, step.launch, grid)
    else:
        launch.commit(link, step.launch, grid)


def _let_go(link: Link, grid: str, signature: str, action: Action, reason: str) -> None:
    if action == "cancel":
        link.journal.tell(signature, events.Ended(state="cancelled", reason=reason))
    link.journal.want(signature, grid, False)
