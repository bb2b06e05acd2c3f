"""Do what `deciding` chose: check the fleet, store the study's data, and write its journal."""

import logging
import time

from coord import boosters
from coord.backend import Replay, fleet
from coord.base import environment
from coord.client import retention, trust
from coord.client.deciding import Launch
from coord.errors import InputError
from coord.local.link import Link
from coord.planning import provenance
from coord.planning.resolve import Resolved
from coord.schema import DEFAULT_BOOSTER, Note, TrainingPlan, events
from coord.sharing import archive, inheriting

log = logging.getLogger(__name__)

PLAIN = "submit"  # Who wants a study that no grid submitted.


def with_saved_code(link: Link, resolved: Resolved) -> Resolved:
    """Store the current commit of a study that runs the user's files, and pin the study to it."""
    if not resolved.settings.code_folder or resolved.study.metric_code:
        return resolved
    return resolved.with_settings(snapshot=provenance.save(resolved.folder, link.store))


def check(link: Link, launch: Launch) -> None:
    """Refuse a study whose jobs no worker could run, and warn of workers with other versions."""
    if launch.stays_ended:
        return
    plan, settings = launch.resolved.plan, launch.resolved.settings
    if link.stack:
        boosters.openmp.check(DEFAULT_BOOSTER)
    workers = fleet.serving(settings, link.roster.workers())
    if isinstance(plan, TrainingPlan):
        for booster in sorted(plan.needed_boosters):
            warning = fleet.mixed_versions(booster, boosters.versions().get(booster), workers)
            if warning:
                log.warning("%s", warning)
    obstacle = fleet.obstacle(plan, settings, link.roster.workers())
    if obstacle and obstacle.kind == "too large":
        raise InputError(f"{launch.resolved.where}: {obstacle.message}")


def missed_kinds(link: Link, launch: Launch) -> list[Note]:
    """Say what the study would gain from each optional kind that its workers lack."""
    plan, settings = launch.resolved.plan, launch.resolved.settings
    if launch.action != "start" or not isinstance(plan, TrainingPlan):
        return []
    if settings.resources.actors > 1:  # No installation would give them several actors.
        return []
    if link.stack:  # Its worker may not have started yet.
        lacking, where = set(plan.training.optional).difference(boosters.installed()), ""
    else:
        workers = fleet.serving(settings, link.roster.workers())
        lacking = set(fleet.lacking(plan, settings, workers)) if workers else set()
        where = " on every worker"
    notes = []
    for name in sorted(lacking.difference(boosters.CORE)):
        optional = boosters.kind(name).optional
        assert optional
        command = boosters.installation(name)
        notes.append(Note(f"After {command}{where}, a blend would also try {optional.gain}."))
    return notes


def commit(link: Link, launch: Launch, wanter: str = PLAIN, may_inherit: bool = False) -> None:
    """Put the study's data in the store, and then its plan and settings in the journal.

    If it `may_inherit`, a new study takes over the search of one that only ends differently.
    """
    resolved, signature = launch.resolved, launch.signature
    log.debug("Study %s: %s.", signature, launch.action)
    want(link, launch, wanter)
    if launch.action == "amend":
        link.journal.tell(signature, events.Amended(settings=resolved.settings))
    if launch.stays_ended:
        return
    if link.stack:
        link.stack.request("serve")
    if launch.action == "replace":
        for replaced in {signature, launch.state.signature} & link.journal.names().keys():
            set_aside(link, replaced)

    storing_began = time.monotonic()
    resolved.upload(link.store)
    if launch.action == "start" and may_inherit:
        inheriting.inherit(link, resolved)

    if launch.action != "keep":
        submitted = _submitted(resolved, storing_began, retry=launch.action == "retry")
        link.journal.tell(signature, submitted)
    if may_inherit and isinstance(resolved.plan, TrainingPlan):
        link.journal.remember(inheriting.search_key(resolved.plan), signature)


def register(link: Link, launch: Launch, wanter: str) -> None:
    """Make a new study known, with its data, and run nothing."""
    want(link, launch, wanter)
    launch.resolved.upload(link.store)
    now = link.connection.now()
    submitted = _submitted(launch.resolved, time.monotonic())
    link.journal.restore(launch.signature, [(now, submitted), (now, events.Paused())])


def want(link: Link, launch: Launch, wanter: str) -> None:
    """Record who asks for the study, and the keys by which its file will find it again."""
    resolved = launch.resolved
    link.journal.want(launch.signature, wanter, True)
    trust.remember(resolved.plan, resolved.settings)
    if resolved.fingerprint:
        for key in resolved.fingerprint, *resolved.file_keys:
            link.journal.remember(key, launch.signature)


def set_aside(link: Link, signature: str) -> None:
    """Remove a study, after exporting its results to where `coord import` can get them back."""
    link.journal.tell(signature, events.Ended(state="cancelled", reason="replaced"))
    replay = Replay(signature)
    state = replay.catch_up(link.journal)
    if any(job.outcome for job in state.jobs.values()):
        path = environment.home() / "replaced" / f"{signature}-{time.time():.3f}.zip"
        archive.write(state, replay.history, link.store, path, whole=False)
        log.warning("Study %s starts over. Its results so far are in %s.", signature, path)
    retention.remove(link, signature)


def _submitted(resolved: Resolved, storing_began: float, retry: bool = False) -> events.Submitted:
    origin = provenance.collect(resolved.plan, resolved.folder)
    snapshot = resolved.settings.snapshot
    if snapshot and snapshot.is_commit:
        origin = origin.model_copy(update={"commit": snapshot.commit, "dirty": False})
    return events.Submitted(
        plan=resolved.plan,
        settings=resolved.settings,
        provenance=origin,
        retry=retry,
        fingerprint=resolved.fingerprint,
        planning_seconds=resolved.charged_seconds(time.monotonic() - storing_began),
        sizes=resolved.sizes,
    )
