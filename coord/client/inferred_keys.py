"""Take out of an earlier study's keys those that followed from what an override changes.

A journal holds a plan, and not the file that gave it. So the keys that `--from` starts with spell
out every default, and one such as the metric or a budget may not fit the overrides.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from coord.data import labels
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.metrics import is_users_metric
from coord.planning import fingerprints
from coord.planning.resolve import draft
from coord.schema import Config, Spec, StudyFile, specfile

# Each follows from other keys, unless the study sets it.
_DEFAULTED = "search.min_budget", "search.max_budget", "final.refit"


def fitted(
    raw: Config, overrides: list[str], original: StudyFile, read: Callable[[], Dataset | None]
) -> Config:
    """Return `raw` without the keys that coord is to infer again, given the overrides.

    A key counts as inferred if the study would have the same plan without it.

    Args:
        raw: The keys of the earlier study.
        overrides: The changes to them.
        original: Those keys as a study file.
        read: Gives the study's stored data, if it has any.
    """
    changed = _parsed(raw, overrides, original).spec
    if fingerprints.differ_only_in_settings(changed, original.spec):
        return raw
    data = read()
    if original.spec.data and not data:
        return raw

    try:
        signature = draft(original, data).signature()
    except InputError:  # A newer check refuses it, so nothing can be told.
        return raw

    def is_inferred(*keys: str) -> bool:
        with suppress(InputError):
            return draft(_parsed(_without(raw, *keys), [], original), data).signature() == signature
        return False

    released = [key for key in _DEFAULTED if is_inferred(key)]
    if not _keeps_task(original.spec, changed):
        released.append("task")
    has_new_task = "task" in released or changed.task != original.spec.task
    if has_new_task and is_inferred("metric", "direction"):
        released += ["metric", "direction"]
    return _without(raw, *released)


def keeps_direction(old_metric: str, spec: Spec) -> bool:
    """Say whether an earlier study's direction holds for the keys that were made from it.

    A built-in metric or a scorer has its own. That of a user's function is the user's choice.
    """
    if not spec.data or spec.metric == old_metric:
        return True
    return is_users_metric(old_metric) and is_users_metric(spec.metric)


def _keeps_task(old: Spec, new: Spec) -> bool:
    """Say whether the old task still suits the label, the metric and the objective."""
    if not (old.data and new.data):
        return True
    if new.data.label != old.data.label:
        return False
    if (new.metric, new.params) == (old.metric, old.params):
        return True
    metric = None if new.metric == old.metric else new.metric
    task, wants_classes = labels.implied(new.model_copy(update={"task": None, "metric": metric}))
    if task:
        return task == old.task
    has_classes = old.task in ("binary", "multiclass")
    return wants_classes is None or wants_classes == has_classes


def _parsed(raw: Config, overrides: list[str], original: StudyFile) -> StudyFile:
    file = specfile.parse(raw, overrides, original.where, original.folder, {})
    return replace(file, starts=original.starts)


def _without(raw: Config, *keys: str) -> Config:
    rest = copy.deepcopy(raw)
    for key in keys:
        section, _, name = key.rpartition(".")
        holder = rest.get(section, {}) if section else rest
        holder.pop(name, None)
    return rest
