"""Which study, trial or job a user's word names."""

import re

from coord.base.documents import SUFFIXES
from coord.errors import InputError, listed, quoted, suggest
from coord.state import JobState, StudyState

_TASK_ID = re.compile(r"(?P<study>[0-9a-f]{16})-(?P<job>.+)-[0-9a-f]{6}")
_WITH_TRIAL = re.compile(r"(?P<study>.+):(?P<trial>[0-9]{1,9})", re.DOTALL)


class NoSuchStudy(InputError):
    """Redis has no study by that word or file. A study folder still may."""


def match(word: str, names: dict[str, str]) -> str:
    """Return the study that has this signature, name, unique prefix or Celery task id.

    `names` has each study's name by its signature. Of several with one name, the last counts.
    """
    if word in names:
        return word
    named = [signature for signature, name in names.items() if name and name == word]
    if named:
        return named[-1]
    task = _TASK_ID.fullmatch(word)
    prefix = task["study"] if task else word
    matches = [signature for signature in names if prefix and signature.startswith(prefix)]
    if len(matches) > 1:
        raise InputError(f"{quoted(word)} begins {listed(matches)}. Give more of the signature.")
    if matches:
        return matches[0]
    if word.endswith(SUFFIXES):
        raise NoSuchStudy(f"{word}: there is no such file. Check the path.")
    known = [*filter(None, names.values()), *names]
    hint = suggest(word, known) if known else "Start one with `coord submit`."
    raise NoSuchStudy(f"There is no study {quoted(word)}. {hint}")


def task_job(word: str) -> str | None:
    """Return the job's id, if the word is a Celery task id."""
    task = _TASK_ID.fullmatch(word)
    return task["job"] if task else None


def split_trial(word: str) -> tuple[str, int | None]:
    """Split STUDY[:TRIAL] into the study's word and the trial's number."""
    parts = _WITH_TRIAL.fullmatch(word)
    if not parts:
        return word, None
    return parts["study"], int(parts["trial"])


def job_of(state: StudyState, trial: int | None) -> JobState:
    """Return the trial's last job, or with no trial the study's best."""
    job = state.best if trial is None else state.last_job(trial)
    if job:
        return job
    lacks = "no result yet" if trial is None else f"no trial {trial}"
    raise InputError(f"Study {state.signature} has {lacks}. Name one from `coord trials`.")
