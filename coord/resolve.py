"""Check a study against its data, and infer what it leaves out. No process starts here."""

import os
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coord import dataset, metrics, parameters, scaled_space, spaces, specfile
from coord.dataset import Dataset
from coord.errors import InputError, listed, located, quoted, redacted, suggest
from coord.plan import Plan, SearchPlan, Settings, Training
from coord.spec import Data, Dimension, Spec
from coord.specfile import StudyFile

DEFAULT_SECONDS = 120.0
DEFAULT_ROUNDS = 2700
PACED_ROUNDS = 10_800  # Its slowest fits need more.
MOST_FIRST_RUNG = 100_000

StudySource = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Resolved:
    where: str
    plan: Plan
    settings: Settings
    dataset: Dataset | None
    notes: list[str]  # What was inferred, to be shown to the user.
    # The same study on the plain built-in space, as a journal may hold it from an earlier release.
    earlier: Plan | None = None

    def plan_among(self, signatures: Container[str]) -> Plan:
        """The plan to go by, given the studies that exist."""
        is_new = self.plan.signature() not in signatures
        if self.earlier and is_new and self.earlier.signature() in signatures:
            return self.earlier
        return self.plan


def resolve(source: StudySource, overrides: Iterable[str] = ()) -> Resolved:
    study = specfile.load(source, overrides)
    spec = study.spec
    with located(study.where):
        if spec.resources.gpus > 1:
            raise InputError(
                "resources.gpus: an actor has one GPU at most. Set it to 1, and raise "
                "resources.actors to use more."
            )
        if spec.data and not spec.trial:
            data = _load(study, spec.data)
            plan, earlier = _booster_plans(spec, data)
            notes = [*_inferred(spec, plan, data), *data.notes]
            settings = _settings(study, len(data.test.y) if data.test and plan.ensemble > 1 else 0)
            return Resolved(study.where, plan, settings, data, notes, earlier)
        if spec.trial and not spec.data:
            plan = _function_plan(spec, spec.trial.function)
            return Resolved(study.where, plan, _settings(study), None, [])
        raise InputError(
            'data: a study takes either "data" or "trial". '
            'Write {"data": {"train": "train.csv", "label": "COLUMN"}}.'
        )


def _load(study: StudyFile, data: Data) -> Dataset:
    metric, direction = study.spec.metric, study.spec.direction
    if metric and metric not in metrics.METRICS:
        raise InputError(f"metric: unknown: {quoted(metric)}. {suggest(metric, metrics.METRICS)}")
    loaded = dataset.load(study, data)
    names = metrics.names_for(loaded.task)
    if metric and metric not in names:
        raise InputError(f"metric: {metric} does not fit {loaded.task}. Use {listed(names)}.")
    metric = metric or names[0]
    if direction not in (None, natural := metrics.METRICS[metric].direction):
        raise InputError(
            f'direction: "{direction}" seeks the worst {metric}. Set "{natural}", or remove it.'
        )
    return loaded


def _booster_plans(spec: Spec, data: Dataset) -> tuple[Plan, Plan | None]:
    """The study's plan, and its `earlier` one."""
    data_plan = data.plan()
    models = list(dict.fromkeys(spec.model))
    fixed = parameters.fixed(spec.params, models)
    metric = spec.metric or metrics.names_for(data.task)[0]
    own = None if spec.space is None else spaces.with_models(spec.space, models)

    def plan(space: dict[str, Dimension], rounds: int, is_own: bool, **more: Any) -> Plan:
        _check_space(space)
        boosters = parameters.plans(fixed, space, is_own)
        return Plan(
            training=Training(data=data_plan, task=data.task, boosters=boosters),
            params=spec.params,
            metric=metric,
            direction=metrics.METRICS[metric].direction,
            space=space,
            search=_search(spec, rounds),
            ensemble=spec.final.ensemble,
            **more,
        )

    plain, earlier = spaces.built_in(fixed, data_plan), None
    if own in (None, plain) and plain:
        earlier = plan(plain, DEFAULT_ROUNDS, False, portfolio=spaces.portfolio(models, plain))
    scaled = scaled_space.space(fixed, scaled_space.Shape.of(data_plan, data.train))
    if spec.search.algorithm == "auto" and own in (None, scaled):
        portfolio = scaled_space.portfolio(models, scaled, data_plan.rows)
        chosen = plan(scaled, PACED_ROUNDS, False, portfolio=portfolio, paced=True)
    else:
        chosen, earlier = earlier or plan(own or {}, DEFAULT_ROUNDS, True), None
    assert chosen.training
    if spec.params or not chosen.portfolio:
        parameters.probe(chosen.training, {} if chosen.portfolio else chosen.space, data.train)
    return chosen, earlier


def _function_plan(spec: Spec, function: str) -> Plan:
    for key in {"model", "task", "final"} & spec.model_fields_set:
        raise InputError(f"{key}: a function trial has no {key}. Remove it.")
    if spec.resources.actors > 1:
        raise InputError("resources.actors: a function runs in one actor. Remove it.")
    _check_space(spec.space or {})
    return Plan(
        function=function,
        params=spec.params,
        metric=spec.metric or "loss",
        direction=spec.direction or "min",
        space=spec.space or {},
        search=_search(spec, 27),
    )


def _check_space(space: dict[str, Dimension]) -> None:
    if not space:
        raise InputError("space: there is nothing to search. Give it at least one dimension.")
    spaces.check_conditions(space)


def _search(spec: Spec, default_budget: int) -> SearchPlan:
    search = spec.search
    high = search.max_budget or max(default_budget, search.min_budget or 1)
    low = search.min_budget or max(1, int(high / search.eta**3))
    if low > high:
        raise InputError(f"search.min_budget: {low} is above max_budget, {high}. Lower it.")
    if high / low > MOST_FIRST_RUNG:
        raise InputError(
            f"search.min_budget: max_budget is over {MOST_FIRST_RUNG:,} times {low}. Raise it."
        )
    return SearchPlan(
        algorithm=search.algorithm,
        min_budget=low,
        max_budget=high,
        eta=search.eta,
        initial_trials=search.initial_trials,
        seed=search.seed,
    )


def _settings(study: StudyFile, test_rows: int = 0) -> Settings:
    spec, stop = study.spec, study.spec.stop
    if not (stop.seconds or stop.trials or stop.patience or spec.search.iterations):
        stop = stop.model_copy(update={"seconds": DEFAULT_SECONDS})

    def whole(source: str) -> str:
        is_path = source not in study.frames and not source.startswith("sklearn:")
        if is_path and "://" not in source:
            return os.path.normpath(study.folder / Path(source).expanduser())
        return redacted(source)

    sources: dict[str, Any] = {}
    if data := spec.data:
        sources = data.model_dump(exclude_defaults=True) | {"train": whole(data.train)}
        sources |= {"valid": {k: whole(v) for k, v in data.valid.items()}} if data.valid else {}
        sources |= {"test": whole(data.test)} if data.test else {}
    return Settings(
        name=spec.name,
        comment=spec.comment,
        stop=stop,
        resources=spec.resources,
        max_parallel=spec.search.max_parallel,
        iterations=spec.search.iterations,
        sources=sources,
        code_folder=str(study.folder) if spec.trial else None,
        test_rows=test_rows,
    )


def _inferred(spec: Spec, plan: Plan, data: Dataset) -> list[str]:
    classes = data.encoding.label.categories or []
    task = data.task + ("" if spec.task else " (inferred)")
    if data.task == "binary":
        task += f", positive class {quoted(classes[1])}"
    elif classes:
        task += f", {len(classes)} classes"
    metric = f"{plan.metric}{'' if spec.metric else ' (inferred)'}, {plan.direction}"
    features = data.encoding.features
    categorical = sum(column.categories is not None for column in features)
    return [
        f"Task: {task}. Metric: {metric}.",
        f"Train: {len(data.train.y):,} rows, {len(features)} features ({categorical} categorical).",
    ]
