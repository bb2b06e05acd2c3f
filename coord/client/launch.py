"""Decide what submitting a study would do, and then do it."""

import logging
import time
from dataclasses import dataclass, replace
from typing import Literal

from coord import boosters
from coord.backend import Replay, fleet
from coord.base import codebase, environment
from coord.client import finding, retention, trust
from coord.errors import InputError, listed
from coord.local.link import Link
from coord.planning import fingerprints, provenance
from coord.planning.resolve import Resolved
from coord.schema import BOOSTERS, BlendPlan, TrainingPlan, events
from coord.sharing import archive, inheriting
from coord.state import StudyState

log = logging.getLogger(__name__)

PLAIN = "submit"  # Who wants a study that no grid submitted.

Action = Literal["start", "resume", "continue", "update", "amend", "retry", "replace", "keep"]


@dataclass(frozen=True)
class Launch:
    resolved: Resolved
    state: StudyState  # Of the study that it finds, which one that replaces it need not match.
    action: Action

    @property
    def signature(self) -> str:
        return self.resolved.plan.signature()


def decide(link: Link, resolved: Resolved, retry: bool = False, anew: bool = False) -> Launch:
    today, resolved = resolved, finding.stored(link, resolved)
    state = Replay(resolved.plan.signature()).catch_up(link.journal)
    if not state.exists:
        _say_if_edited(link, resolved)
        return Launch(resolved, state, "start")
    if anew:
        return Launch(today, state, "replace")
    if isinstance(old := state.plan, TrainingPlan) and isinstance(resolved.plan, TrainingPlan):
        is_alike = old.training.data.units == resolved.plan.training.data.units
        resolved = resolved if is_alike else replace(resolved, plan=old)
    if resolved.plan != today.with_code(resolved.plan.code).plan:
        _say_it_keeps_its_plan(state.signature, today)
    has_failed = state.phase == "failed" or (retry and bool(state.failed()))
    saved, wanted = state.settings.snapshot, resolved.settings.snapshot
    if saved and saved != wanted and not has_failed and _was_submitted_here(link, today):
        log.warning(
            "Study %s keeps the code of commit %s, from which the files that it imports or names "
            "have not changed. --replace starts it over with today's.",
            *(state.signature, saved.commit[:12]),
        )
        resolved = resolved.with_settings(snapshot=saved)
    differs = resolved.settings != state.settings
    action: Action = "update" if differs else "keep"
    if retry and has_failed:
        action = "retry"
    elif state.phase != "finished":
        action = "resume" if state.ended or state.paused else action
    elif resolved.settings.raises_a_limit(state.settings, resolved.plan):
        action = "continue"
    elif differs:
        action = "amend"
    return Launch(resolved, state, action)


def _say_it_keeps_its_plan(signature: str, today: Resolved) -> None:
    said = f"Study {signature} keeps its old defaults, with its split and its columns."
    chosen = today.dataset.chosen if today.dataset else {}
    apart = [chosen[key] for key in ("group", "time") if key in chosen]
    if apart:
        said += f" Its score may be flattering: today's split would go by {listed(apart)}."
    log.warning("%s --replace takes today's.", said)


def _say_if_edited(link: Link, resolved: Resolved) -> None:
    last = link.journal.recall(fingerprints.of_file(resolved.study))
    edited = codebase.edited(last.plan.code, [resolved.folder]) if last else []
    if last and edited and last.plan.code != resolved.plan.code:
        said = "%s changed after study %s was submitted, so this is a new study."
        log.warning(said, listed(edited, 3), last.plan.signature())


def _was_submitted_here(link: Link, resolved: Resolved) -> bool:
    """Say whether the study came from such a file. The code in an imported one is a stranger's."""
    known = filter(None, [resolved.fingerprint, resolved.bare_fingerprint])
    return any(map(link.journal.recall, known))


def with_saved_code(link: Link, resolved: Resolved) -> Resolved:
    if not resolved.settings.code_folder or resolved.study.metric_code:
        return resolved
    return resolved.with_settings(snapshot=provenance.save(resolved.folder, link.store))


def check(link: Link, launch: Launch) -> None:
    if launch.action in ("amend", "keep") and launch.state.ended:
        return
    resolved = launch.resolved
    if link.stack:
        boosters.openmp.check(BOOSTERS[0])
    workers = [one for one in link.roster.workers() if one.pool == resolved.settings.queue]
    for name in resolved.plan.training.boosters if isinstance(resolved.plan, TrainingPlan) else ():
        if mixed := fleet.mixed_versions(name, boosters.versions().get(name), workers):
            log.warning("%s", mixed)
    found = fleet.obstacle(resolved.plan, resolved.settings, workers)
    if found and found.kind == "too large":
        raise InputError(f"{resolved.where}: {found.message}")


def want(link: Link, launch: Launch, wanter: str) -> None:
    link.journal.want(launch.signature, wanter, True)
    resolved = launch.resolved
    trust.remember(resolved.plan, resolved.settings)
    if resolved.fingerprint:
        for key in resolved.fingerprint, *resolved.file_keys:
            link.journal.remember(key, launch.signature)


def commit(link: Link, launch: Launch, wanter: str = PLAIN, may_inherit: bool = False) -> None:
    resolved, signature, action = launch.resolved, launch.signature, launch.action
    log.debug("Study %s: %s.", signature, action)
    want(link, launch, wanter)
    if action == "amend":
        link.journal.tell(signature, events.Amended(settings=resolved.settings))
    if action in ("amend", "keep") and launch.state.ended:
        return
    if link.stack:
        link.stack.request("serve")
    if action == "replace":
        for old in {signature, launch.state.signature} & link.journal.names().keys():
            set_aside(link, old)
    began = time.monotonic()
    resolved.upload(link.store)
    if action == "start" and may_inherit:
        inheriting.inherit(link, resolved)
    if action != "keep":
        link.journal.tell(signature, _submitted(resolved, began, retry=action == "retry"))
    if isinstance(resolved.plan, TrainingPlan) and may_inherit:
        link.journal.remember(inheriting.search_key(resolved.plan), signature)


def register(link: Link, launch: Launch, wanter: str) -> None:
    """Make a new study known, with its data, and run nothing."""
    want(link, launch, wanter)
    launch.resolved.upload(link.store)
    now = link.connection.now()
    submitted = _submitted(launch.resolved, time.monotonic())
    history: events.History = [(now, submitted), (now, events.Paused())]
    link.journal.restore(launch.signature, history)


def set_aside(link: Link, signature: str) -> None:
    """Remove a study, after exporting its results to where `coord import` can get them back."""
    link.journal.tell(signature, events.Ended(state="cancelled", reason="replaced"))
    replay = Replay(signature)
    if any(job.outcome for job in replay.catch_up(link.journal).jobs.values()):
        path = environment.home() / "replaced" / f"{signature}-{time.time():.3f}.zip"
        archive.write(replay.state, replay.history, link.store, path, whole=False)
        log.warning("Study %s starts over. Its results so far are in %s.", signature, path)
    retention.remove(link, signature)


def _submitted(resolved: Resolved, began: float, retry: bool = False) -> events.Submitted:
    """The time since `began` counts as planning too."""
    about = provenance.collect(resolved.plan, resolved.folder)
    if (snapshot := resolved.settings.snapshot) and snapshot.is_commit:
        about = about.model_copy(update={"commit": snapshot.commit, "dirty": False})
    keys = {key: getattr(resolved, key) for key in ("plan", "settings", "fingerprint", "sizes")}
    seconds = resolved.seconds + time.monotonic() - began
    keys["planning_seconds"] = round(seconds, 3) * isinstance(resolved.plan, BlendPlan)
    return events.Submitted(**keys, provenance=about, retry=retry)
