"""The plan of a study that trains boosters."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from coord.base.record import Config
from coord.data.encoded_data import Dataset
from coord.errors import InputError, quoted
from coord.planning import (
    idle_parameters,
    objectives,
    parameters,
    scaled_space,
    search_plan,
    spaces,
)
from coord.schema.plan import ACTORS, Plan, Training
from coord.schema.space_rules import Dimensions
from coord.schema.specfile import StudyFile

DEFAULT_ROUNDS = 2700
PACED_ROUNDS = 10_800  # Its slowest fits need more.


def plans(study: StudyFile, data: Dataset) -> tuple[Plan, Plan | None]:
    """The study's plan, and the one that it had when `auto` used the plain built-in space."""
    spec, data_plan = study.spec, data.plan()
    models = list(dict.fromkeys(spec.model))
    fixed = parameters.by_position(parameters.fixed(spec.params, models), data.encoding.features)
    metric, direction = objectives.metric(spec, data.task, fixed)
    own = None if spec.space is None else spaces.with_models(spec.space, models)
    if spec.search.algorithm == "none" and len(models) > 1:
        raise InputError('model: the algorithm "none" trains one booster. Name one.')

    def plan(space: Dimensions, rounds: int, is_own: bool, **more: Any) -> Plan:
        searched = search_plan.space(study, space)
        boosters = parameters.plans(fixed, searched["space"], is_own)
        fill: Config = next(filter(None, more["portfolio"]), {}) if more.get("paced") else {}
        return Plan(
            training=Training(data=data_plan, task=data.task, boosters=boosters),
            params=spec.params,
            metric=metric,
            direction=direction,
            search=search_plan.search(spec, rounds),
            ensemble=spec.final.ensemble,
            refit=spec.final.refit,
            **searched,
            **search_plan.start(study, searched, fill),
            **more,
        )

    def on_plain_space() -> Plan:
        return plan(plain, DEFAULT_ROUNDS, False, portfolio=spaces.portfolio(models, plain))

    plain, earlier = spaces.built_in(fixed, data_plan), None
    is_unchanged = not (spec.search.ignore or spec.search.forbid)
    if own is None and not is_unchanged:
        key = "ignore" if spec.search.ignore else "forbid"
        raise InputError(
            f"search.{key}: it needs a space of your own. Fix values in params instead."
        )
    scaled = None
    if spec.search.algorithm == "auto" and is_unchanged:  # Finding the shape reads all of train.
        shape = scaled_space.Shape.of(data_plan, data.train)
        scaled = scaled_space.space(fixed, replace(shape, is_finite=not data.infinite()))
    if scaled is not None and own in (None, scaled):
        portfolio = scaled_space.portfolio(models, scaled, data_plan.rows)
        chosen = plan(scaled, PACED_ROUNDS, False, portfolio=portfolio, paced=True)
        if own is None and not spec.search.start:
            with suppress(InputError):  # It could not have been submitted.
                earlier = on_plain_space()
    elif own in (None, plain) and is_unchanged:
        chosen = on_plain_space()
    else:
        chosen = plan(own or {}, DEFAULT_ROUNDS, True)
    assert chosen.training
    for problem in idle_parameters.problems(chosen.training, not chosen.portfolio):
        raise InputError(problem)
    _check_linear_leaves(chosen.training, data)
    objectives.check_labels(chosen, data, study.folder)
    if (spec.resources.actors > 1 or ACTORS in chosen.space) and (
        data_plan.folds or data.task == "ranking"
    ):
        what = "folds" if data_plan.folds else "ranking"
        raise InputError(f"resources.actors: a job with {what} has one actor. Use resources.cpus.")
    if spec.params or not chosen.portfolio:
        parameters.probe(chosen.training, {} if chosen.portfolio else chosen.space, data.train)
    return chosen, earlier


def _check_linear_leaves(training: Training, data: Dataset) -> None:
    booster = training.boosters.get("lightgbm")
    if not booster or not (
        booster.params.get("linear_tree") or "linear_tree" in booster.names.values()
    ):
        return
    if name := data.infinite():
        raise InputError(
            f"linear_tree: column {quoted(name)} has infinite values, which ruin a linear leaf. "
            'Remove linear_tree, or set data.missing to ["inf", "-inf"].'
        )
