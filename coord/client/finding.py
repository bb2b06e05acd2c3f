"""Which study, trial or job a user's word names."""

import logging
import os
import re
from contextlib import suppress
from dataclasses import replace
from glob import glob

from coord.backend import Replay
from coord.base import codebase
from coord.base.documents import SUFFIXES
from coord.client import early_studies
from coord.errors import CoordError, InputError, listed, quoted, suggest
from coord.local.link import Link
from coord.planning import fingerprints, objectives, study_code
from coord.planning.resolve import Resolved
from coord.schema import StudyFile, specfile
from coord.state import JobState, StudyState
from coord.upgrade.early_studies import ran_this_code

log = logging.getLogger(__name__)

_TASK_ID = re.compile(r"([0-9a-f]{16})-(.+)-[0-9a-f]{6}")


class NoSuchStudy(InputError):
    pass


def match(wanted: str, names: dict[str, str]) -> str:
    """By signature, name, unique prefix or Celery task id."""
    if wanted in names:
        return wanted
    if named := [study for study, name in names.items() if name and name == wanted]:
        return named[-1]
    start = task[1] if (task := _TASK_ID.fullmatch(wanted)) else wanted
    matches = [study for study in names if start and study.startswith(start)]
    if len(matches) > 1:
        raise InputError(f"{quoted(wanted)} begins {listed(matches)}. Give more of the signature.")
    if matches:
        return matches[0]
    if wanted.endswith(SUFFIXES):
        raise NoSuchStudy(f"{wanted}: there is no such file. Check the path.")
    known = [*filter(None, names.values()), *names]
    hint = suggest(wanted, known) if known else "Start one with `coord submit`."
    raise NoSuchStudy(f"There is no study {quoted(wanted)}. {hint}")


def task_job(wanted: str) -> str | None:
    """The job, if this is a Celery task id."""
    return task[2] if (task := _TASK_ID.fullmatch(wanted)) else None


def split_trial(wanted: str) -> tuple[str, int | None]:
    """STUDY[:TRIAL]"""
    parts = re.fullmatch(r"(.+):([0-9]{1,9})", wanted, re.DOTALL)
    return (parts[1], int(parts[2])) if parts else (wanted, None)


def job_of(state: StudyState, trial: int | None) -> JobState:
    """The trial's last job, or the study's best."""
    if job := state.best if trial is None else state.last_job(trial):
        return job
    lacks = "no result yet" if trial is None else f"no trial {trial}"
    raise InputError(f"Study {state.signature} has {lacks}. Name one from `coord trials`.")


def of_file(resolved: Resolved, names: dict[str, str], link: Link | None = None) -> str:
    """Return the signature of the study that a file gives as it stands, with its data and code.

    A named file that has only run with overrides means the last such study, if there is a `link`.
    """
    if link:
        resolved = stored(link, resolved)
    signature, name = resolved.plan.signature(), resolved.settings.name
    if signature in names:
        return signature
    key = fingerprints.of_overridden(resolved.fingerprint, name)
    overridden = link.journal.recall(key) if link and key else None
    if overridden:
        signature = overridden.plan.signature()
        log.warning("%s has only run with overrides, last as study %s.", resolved.where, signature)
        return signature
    said = f"{resolved.where}: it has not been submitted as it stands."
    before = link.journal.recall(fingerprints.of_file(resolved.study)) if link else None
    last = before.plan.signature() if before else None
    if not last and name and name in names.values():
        last = match(name, names)
    if last:
        raise NoSuchStudy(
            f"{said} Its keys, its tables or its code differ from those of study {last}. Submit "
            f"it to train a new model, or name {last} in place of the file to use the old one."
        )
    raise NoSuchStudy(
        f"{said} Submit it, or name a signature from `coord status` if it ran with KEY=VALUE "
        "overrides."
    )


def lacks_its_table(study: StudyFile) -> bool:
    """Say whether a study's training table is a local path at which there is nothing."""
    if not study.spec.data:
        return False
    path = specfile.whole(study.spec.data.train, study.folder, study.frames)
    return os.path.isabs(path) and not os.path.exists(path) and not glob(path, recursive=True)


def without_table(link: Link, study: StudyFile) -> str:
    """Return the signature of the last study of a file whose training table is not there."""
    assert study.spec.data
    said = f"{study.where}: data.train: there is no file {study.spec.data.train}"
    last = link.journal.recall(fingerprints.of_file(study))
    if last and not codebase.edited(last.plan.code, [study.folder]):
        signature = last.plan.signature()
        log.warning("%s. This is %s, the last study of this very file.", said, signature)
        return signature
    name = study.spec.name
    known = quoted(name) if name and name in link.journal.names().values() else "a signature"
    raise InputError(
        f"{said}, and no study was submitted from this file as it stands. Put the table back, or "
        f"name {known} from `coord status`, or a study folder, in place of the file."
    )


def despite(error: InputError, study: StudyFile) -> str:
    """Return the signature that an earlier release gave a file whose tables are now refused.

    It raises that `error` if there is none.
    """
    if not study.spec.data or study_code.is_users_metric(study.spec.metric):
        raise error
    with suppress(CoordError):
        fingerprint = fingerprints.of_unloaded(objectives.with_main_name(study))
        with Link() as link:
            known = link.journal.recall(fingerprint)
        if known:
            signature = known.plan.signature()
            log.warning("Study %s predates a check that its file now fails. %s", signature, error)
            return signature
    raise error


def stored(link: Link, resolved: Resolved) -> Resolved:
    """Return it with the plan that the same file, data and code were first given.

    That may have been under other defaults, or before code was part of a study.
    """
    found = _with_first_plan(link, resolved)
    if not resolved.plan.code or found.plan.signature() in link.journal.names():
        return found
    earlier = _with_first_plan(link, resolved.with_code({}))
    replay = Replay(earlier.plan.signature())
    if replay.catch_up(link.journal).exists and _ran_this_code(replay, resolved):
        return replace(earlier, study_code=resolved.study_code)
    return found


def _ran_this_code(study: Replay, resolved: Resolved) -> bool:
    files = study_code.find(resolved.study, resolved.plan).files
    began, _ = study.history[0]
    settings = study.state.settings.model_dump()
    return ran_this_code(files, resolved.settings.code_folder, settings, began)


def _with_first_plan(link: Link, resolved: Resolved) -> Resolved:
    if resolved.fingerprint and (known := link.journal.recall(resolved.fingerprint)):
        return resolved.as_submitted(known.plan, known.settings)
    names = link.journal.names()
    if resolved.plan.signature() in names:
        return resolved
    unmarked = link.journal.without_fingerprint()
    newest_first = [study for study in reversed(names) if study in unmarked]
    candidates = filter(None, map(link.journal.submitted, newest_first))
    early = early_studies.find(resolved, candidates, link.store)
    return resolved.as_submitted(early.plan, early.settings) if early else resolved
