"""The plan of a study whose trials are a user's function, command or HpBandSter workers."""

import re
from collections.abc import Callable
from functools import partial

from coord.errors import InputError, located
from coord.planning import search_plan
from coord.schema import Spec, StudyFile, templates
from coord.schema.plan import Command, CommandPlan, FunctionPlan, HpBandSterPlan, Plan
from coord.schema.spec import Reading, Trial

DEFAULT_BUDGET = 27
_ONLY_FOR_TABLES = "final", "model", "task"


def plan(study: StudyFile, trial: Trial) -> Plan:
    spec = study.spec
    _check_keys(spec, trial)
    searched = search_plan.space(study, spec.space or {})
    make_plan: Callable[..., Plan]
    if trial.function:
        make_plan = partial(FunctionPlan, function=trial.function)
    elif trial.command:
        command = Command(arguments=trial.command, before=trial.before, metric=trial.metric)
        templates.check(command, spec.params, searched.space)
        _check_pattern(trial.metric)
        make_plan = partial(CommandPlan, command=command)
    else:
        make_plan = partial(HpBandSterPlan, hpbandster=True)
    search = search_plan.search(spec, DEFAULT_BUDGET)
    start = search_plan.start(study, searched, fill={})
    return make_plan(
        params=spec.params,
        metric=spec.metric or "loss",
        direction=spec.direction or "min",
        space=searched.space,
        forbid=searched.forbid,
        search=search,
        start=start.configs,
        start_from=start.earlier_study,
    )


def _check_keys(spec: Spec, trial: Trial) -> None:
    """Refuse the keys that only a study of a table can have."""
    if trial.function:
        kind = "function"
    elif trial.command:
        kind = "command"
    else:
        kind = "HpBandSter"
    for key in _ONLY_FOR_TABLES:
        if key in spec.model_fields_set:
            raise InputError(f"{key}: a {kind} trial has no {key}. Remove it.")
    if spec.resources.actors > 1:
        raise InputError(f"resources.actors: a {kind} trial runs in one place. Remove it.")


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
