"""Check a study against its data, and infer what it leaves out. No process starts here."""

import os
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coord import booster_plan, dataset, environment, metrics, specfile, trial_plan
from coord.dataset import Dataset
from coord.errors import InputError, listed, located, quoted, redacted, suggest
from coord.plan import Plan, Settings
from coord.sampling import grid
from coord.spec import Data, Resources, Spec
from coord.specfile import StudyFile

DEFAULT_SECONDS = 120.0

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
            plan, earlier = booster_plan.plans(study, data)
            notes = [*_inferred(spec, plan, data), *data.notes, *_about_search(study, plan)]
            test_rows = len(data.test.y) if data.test and plan.ensemble > 1 else 0
            settings = _settings(study, plan, test_rows)
            return Resolved(study.where, plan, settings, data, notes, earlier)
        if spec.trial and not spec.data:
            plan = trial_plan.plan(study, spec.trial)
            notes = _about_search(study, plan)
            return Resolved(study.where, plan, _settings(study, plan), None, notes)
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


def _settings(study: StudyFile, plan: Plan, test_rows: int = 0) -> Settings:
    spec, stop, iterations = study.spec, study.spec.stop, study.spec.search.iterations
    algorithm, run_id = plan.search.algorithm, None
    ends_itself = algorithm == "none" or (algorithm == "grid" and spec.space is not None)
    if not (stop.seconds or stop.trials or stop.patience or iterations or ends_itself):
        if algorithm in ("hyperband", "bohb") and (
            spec.search.max_budget or spec.search.min_budget
        ):
            iterations = len(plan.search.budgets)  # Each kind of bracket once.
        else:
            stop = stop.model_copy(update={"seconds": DEFAULT_SECONDS})
    if spec.trial and spec.trial.hpbandster:
        run_id = spec.trial.run_id or plan.signature()
        environment.nameserver()
        if spec.resources != Resources():
            raise InputError("resources: HpBandSter's workers bring their own. Remove it.")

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
        iterations=iterations,
        sources=sources,
        code_folder=str(study.folder) if spec.trial else None,
        test_rows=test_rows,
        run_id=run_id,
    )


def _about_search(study: StudyFile, plan: Plan) -> list[str]:
    notes = list(study.notes)
    if plan.search.algorithm == "none" and study.spec.space:
        notes.append('The algorithm is "none", so the space is not used.')
    if plan.search.algorithm == "grid":
        count = grid.most_configs(plan.space, plan.search.points)
        notes.append(f"The grid has up to {count:,} configurations.")
    if plan.start_from:
        notes.append(f"It starts from {len(plan.start)} trial(s) of study {plan.start_from}.")
    return notes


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
