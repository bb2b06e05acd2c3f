"""Which study, trial or job a user's word names."""

import re

from coord.base.documents import SUFFIXES
from coord.errors import InputError, listed, quoted, suggest
from coord.local.link import Link
from coord.planning.resolve import Resolved
from coord.schema import TrainingPlan
from coord.state import JobState, StudyState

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


def stored(link: Link, resolved: Resolved) -> Resolved:
    """With the plan that the same file and data were first given, perhaps under other defaults."""
    if resolved.fingerprint and (known := link.journal.recall(resolved.fingerprint)):
        return resolved.as_submitted(known.plan, known.settings)
    if resolved.plan.signature() in link.journal.names():
        return resolved
    if resolved.dataset and resolved.dataset.is_for_one_model:
        return resolved.among(lambda: _of_its_table(link, resolved))
    return resolved.among(link.journal.without_fingerprint)


def _of_its_table(link: Link, resolved: Resolved) -> set[str]:
    """To match one of these early studies, the table must be read whole."""
    each = {one: link.journal.submitted(one) for one in link.journal.without_fingerprint()}
    train = resolved.settings.sources["train"]
    return {
        study
        for study, last in each.items()
        if last and isinstance(last.plan, TrainingPlan) and not last.plan.training.data.parts
        if last.settings.sources.get("train") == train
    }
