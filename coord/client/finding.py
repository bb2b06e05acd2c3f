"""Find the study that a study file gave, though defaults have changed or its table is gone."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from glob import glob

from coord.backend import Replay
from coord.base import codebase
from coord.client import early_studies, naming
from coord.client.naming import NoSuchStudy
from coord.errors import CoordError, InputError, quoted
from coord.local.link import Link
from coord.metrics import is_users_metric
from coord.planning import fingerprints, objectives, study_code
from coord.planning.resolve import Resolved
from coord.schema import StudyFile, specfile
from coord.upgrade.early_studies import ran_this_code

log = logging.getLogger(__name__)


def stored(link: Link, resolved: Resolved) -> Resolved:
    """Return the study with the plan that the same file, data and code were first given.

    That may have been under other defaults, or before code was part of a study. A study that is
    new keeps today's plan.
    """
    first = _with_first_plan(link, resolved)
    if not resolved.plan.code or first.plan.signature() in link.journal.names():
        return first
    return _without_hashes_of_code(link, resolved) or first


def _with_first_plan(link: Link, resolved: Resolved) -> Resolved:
    submitted = link.journal.recall(resolved.fingerprint) if resolved.fingerprint else None
    if submitted:
        return resolved.as_submitted(submitted.plan, submitted.settings)
    names = link.journal.names()
    if resolved.plan.signature() in names:
        return resolved
    unmarked = link.journal.without_fingerprint()
    newest_first = [signature for signature in reversed(names) if signature in unmarked]
    candidates = filter(None, map(link.journal.submitted, newest_first))
    early = early_studies.find(resolved, candidates, link.store)
    return resolved.as_submitted(early.plan, early.settings) if early else resolved


def _without_hashes_of_code(link: Link, resolved: Resolved) -> Resolved | None:
    """Return it as a study from before code was hashed, if such a study ran the same files."""
    earlier = _with_first_plan(link, resolved.with_code({}))
    replay = Replay(earlier.plan.signature())
    state = replay.catch_up(link.journal)
    if not state.exists:
        return None
    files = study_code.find(resolved.study, resolved.plan).files
    began, _ = replay.history[0]
    if not ran_this_code(files, resolved.settings.code_folder, state.settings.code_folder, began):
        return None
    return replace(earlier, study_code=resolved.study_code)


def of_file(link: Link, resolved: Resolved) -> str:
    """Return the signature of the study that a file gives as it stands, with its data and code.

    A named file that has only run with overrides means the last such study.
    """
    names = link.journal.names()
    signature = stored(link, resolved).plan.signature()
    if signature in names:
        return signature
    name = resolved.settings.name
    overridden = _recall(link, fingerprints.of_overridden(resolved.fingerprint, name))
    if overridden:
        log.warning("%s has only run with overrides, last as study %s.", resolved.where, overridden)
        return overridden
    last = _recall(link, fingerprints.of_file(resolved.study))
    if not last and name and name in names.values():
        last = naming.match(name, names)
    problem = f"{resolved.where}: it has not been submitted as it stands."
    if last:
        raise NoSuchStudy(
            f"{problem} Its keys, its tables or its code differ from those of study {last}. Submit "
            f"it to train a new model, or name {last} in place of the file to use the old one."
        )
    raise NoSuchStudy(
        f"{problem} Submit it, or name a signature from `coord status` if it ran with KEY=VALUE "
        "overrides."
    )


def _recall(link: Link, key: str | None) -> str | None:
    submitted = link.journal.recall(key) if key else None
    return submitted.plan.signature() if submitted else None


def lacks_its_table(study: StudyFile) -> bool:
    """Say whether a study's training table is a local path at which there is nothing."""
    if not study.spec.data:
        return False
    path = specfile.whole(study.spec.data.train, study.folder, study.frames)
    return os.path.isabs(path) and not os.path.exists(path) and not glob(path, recursive=True)


def without_table(link: Link, study: StudyFile) -> str:
    """Return the signature of the last study of a file whose training table is not there."""
    assert study.spec.data
    problem = f"{study.where}: data.train: there is no file {study.spec.data.train}"
    last = link.journal.recall(fingerprints.of_file(study))
    if last and not codebase.edited(last.plan.code, [study.folder]):
        signature = last.plan.signature()
        log.warning("%s. This is %s, the last study of this very file.", problem, signature)
        return signature
    name = study.spec.name
    word = quoted(name) if name and name in link.journal.names().values() else "a signature"
    raise InputError(
        f"{problem}, and no study was submitted from this file as it stands. Put the table back, "
        f"or name {word} from `coord status`, or a study folder, in place of the file."
    )


def despite(refusal: InputError, study: StudyFile) -> str:
    """Return the signature that an earlier release gave a file whose tables are now refused.

    It raises that `refusal` if there is none.
    """
    if not study.spec.data or is_users_metric(study.spec.metric):
        raise refusal
    with suppress(CoordError):
        fingerprint = fingerprints.of_unloaded(objectives.with_main_name(study))
        with Link() as link:
            signature = _recall(link, fingerprint)
        if signature:
            log.warning("Study %s predates a check that its file now fails. %s", signature, refusal)
            return signature
    raise refusal
