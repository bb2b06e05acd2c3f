"""The plan of a study whose trials are a user's function, command or HpBandSter workers."""

import re
from typing import Any

from coord.errors import InputError, located
from coord.planning import search_plan
from coord.schema import StudyFile, templates
from coord.schema.plan import Command, Plan
from coord.schema.spec import Reading, Trial

DEFAULT_BUDGET = 27


def plan(study: StudyFile, trial: Trial) -> Plan:
    spec = study.spec
    kind = "function" if trial.function else "command" if trial.command else "HpBandSter"
    for key in sorted({"model", "task", "final"} & spec.model_fields_set):
        raise InputError(f"{key}: a {kind} trial has no {key}. Remove it.")
    if spec.resources.actors > 1:
        raise InputError(f"resources.actors: a {kind} trial runs in one place. Remove it.")
    searched = search_plan.space(study, spec.space or {})
    own: dict[str, Any] = {"function": trial.function, "hpbandster": trial.hpbandster}
    if trial.command:
        command = Command(arguments=trial.command, before=trial.before, metric=trial.metric)
        templates.check(command, spec.params, searched["space"])
        _check_pattern(trial.metric)
        own["command"] = command
    keys = dict(
        **own,
        params=spec.params,
        metric=spec.metric or "loss",
        direction=spec.direction or "min",
        search=search_plan.search(spec, DEFAULT_BUDGET),
        **searched,
        **search_plan.start(study, searched, {}),
    )
    return Plan.model_validate(keys)


def _check_pattern(reading: Reading) -> None:
    with located("trial.metric.pattern"):
        try:
            groups = re.compile(reading.pattern or "").groups
        except re.error as error:
            raise InputError(f"not a regular expression: {error}. Fix it.") from None
        if groups > 1:
            raise InputError(
                f"it has {groups} groups. Put one round the number, and make the others (?:...)."
            )
