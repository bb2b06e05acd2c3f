"""Check a study against its data, and infer what it leaves out. No process starts here."""

import logging
import os
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from coord import metrics
from coord.base import environment
from coord.base.record import Config
from coord.data import dataset
from coord.data.encoded_data import Dataset
from coord.errors import InputError, located, quoted, redacted
from coord.planning import booster_plan, footprint, idle_parameters, objectives, trial_plan
from coord.sampling import grid
from coord.schema import specfile
from coord.schema.plan import Plan, Settings
from coord.schema.spec import Data, Resources, Spec
from coord.schema.specfile import StudyFile

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 120.0

StudySource = str | os.PathLike[str] | Mapping[str, Any]


Loader = Callable[[StudyFile, Data], Dataset]


@dataclass(frozen=True)
class Resolved:
    where: str
    plan: Plan
    settings: Settings
    dataset: Dataset | None
    notes: list[str]  # What was inferred, to be shown to the user.
    # The same study on the plain built-in space, as a journal may hold it from an earlier release.
    earlier: Plan | None = None
    folder: Path = field(default_factory=Path.cwd)  # The study file's.
    track: dict[str, Config] = field(default_factory=dict)  # Not journalled: it may hold a secret.
    as_before: "Callable[[], Resolved | None] | None" = None

    def plan_among(self, signatures: Container[str]) -> Plan:
        """The plan to go by, given the studies that exist."""
        is_new = self.plan.signature() not in signatures
        if self.earlier and is_new and self.earlier.signature() in signatures:
            return self.earlier
        return self.plan

    def among(self, signatures: Callable[[], Container[str]]) -> "Resolved":
        """Itself, or the form in which an earlier release submitted it."""
        if not (self.earlier or self.as_before) or not (known := signatures()):
            return self
        if (plan := self.plan_among(known)).signature() in known:
            return replace(self, plan=plan)
        before = self.as_before and self.as_before()
        if before and (plan := before.plan_among(known)).signature() in known:
            return replace(before, plan=plan, settings=self.settings)
        return self

    def with_settings(self, **changes: Any) -> "Resolved":
        return replace(self, settings=self.settings.model_copy(update=changes))


def resolve(source: StudySource, overrides: Iterable[str] = ()) -> Resolved:
    return resolve_file(specfile.load(source, overrides))


def resolve_file(study: StudyFile, load: Loader = dataset.load) -> Resolved:
    spec = study.spec
    with located(study.where):
        if spec.resources.gpus > 1:
            raise InputError(
                "resources.gpus: an actor has one GPU at most. Set it to 1, and raise "
                "resources.actors to use more."
            )
        if spec.data and not spec.trial:
            objectives.check_name(spec)
            found = _boosters(study, data := load(study, spec.data))
            plan = found.plan
            is_usual = plan.metric == (spec.metric or metrics.names_for(data.task)[0])
            if not is_usual or any(column.part for column in data.encoding.features):
                found = replace(found, as_before=lambda: _as_before(study, data))
        elif spec.trial and not spec.data:
            plan = trial_plan.plan(study, spec.trial)
            notes = _about_search(study, plan)
            found = Resolved(study.where, plan, _settings(study, plan), None, notes)
        else:
            raise InputError(
                'data: a study takes either "data" or "trial". '
                'Write {"data": {"train": "train.csv", "label": "COLUMN"}}.'
            )
    log.debug("%s resolves to study %s.", study.where, plan.signature())
    return replace(found, folder=study.folder, track=spec.track.chosen())


def _boosters(study: StudyFile, data: Dataset) -> Resolved:
    plan, earlier = booster_plan.plans(study, data)
    assert plan.training
    notes = [*_inferred(study.spec, plan, data), *data.notes, *_about_search(study, plan)]
    notes += idle_parameters.warnings(plan.training, not plan.portfolio)
    notes += footprint.warnings(plan.training, data)
    test_rows = len(data.test.y) if data.test and plan.ensemble > 1 else 0
    settings = _settings(study, plan, test_rows).model_copy(update={"format": data.format})
    track = study.spec.track.chosen()
    return Resolved(study.where, plan, settings, data, notes, earlier, study.folder, track)


def _as_before(study: StudyFile, data: Dataset) -> Resolved | None:
    """The study as it resolved while a date was one feature, and no objective chose a metric."""
    metric = study.spec.metric or metrics.names_for(data.task)[0]
    study = replace(study, spec=study.spec.model_copy(update={"metric": metric}))
    with suppress(InputError):
        return _boosters(study, data.without_date_parts())
    return None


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
        return (
            redacted(source)
            if "://" in source
            else specfile.whole(source, study.folder, study.frames)
        )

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
        code_folder=str(study.folder) if spec.trial or plan.runs_code else None,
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
    for name in study.spec.track.chosen():
        if not find_spec(name):
            notes.append(f"track.{name}: {name} is not installed, so it will get nothing.")
    return notes


def _inferred(spec: Spec, plan: Plan, data: Dataset) -> list[str]:
    classes = data.encoding.label.categories or []
    task = data.task + ("" if spec.task else " (inferred)")
    if data.task == "binary":
        task += f", positive class {quoted(classes[1])}"
        task += "" if spec.data and spec.data.positive else " (data.positive picks the other)"
    elif classes:
        task += f", {len(classes)} classes"
    metric = f"{plan.metric}{'' if spec.metric else ' (inferred)'}, {plan.direction}"
    features = data.encoding.features
    categorical = sum(column.categories is not None for column in features)
    return [
        f"Task: {task}. Metric: {metric}.",
        f"Train: {len(data.train.y):,} rows, {len(features)} features ({categorical} categorical).",
    ]
