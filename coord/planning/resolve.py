"""Check a study against its data, and infer what it leaves out. No process starts here."""

import hashlib
import logging
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from coord.base import environment, progress
from coord.data import labels
from coord.data.encoded_data import Dataset
from coord.errors import InputError, located, quoted, redacted
from coord.planning import (
    booster_plan,
    fingerprints,
    footprint,
    idle_parameters,
    objectives,
    overrides,
    study_code,
    trial_plan,
)
from coord.sampling import grid
from coord.schema import BlendPlan, Config, Note, Plan, Settings, StudyFile, TrainingPlan, specfile
from coord.schema.plan import Snapshot
from coord.schema.spec import Data, Resources, Spec, Stop
from coord.storage import Store

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 120.0

StudySource = str | os.PathLike[str] | Mapping[str, Any]


Loader = Callable[[StudyFile, Data], Dataset]
AnyPlan = TypeVar("AnyPlan", bound=Plan)


@dataclass(frozen=True)
class Resolved:
    study: StudyFile
    written: Spec  # Its keys before planning changed any.
    plan: Plan
    settings: Settings
    dataset: Dataset | None
    notes: list[Note]  # What was inferred, to be shown to the user.
    bare_fingerprint: str | None  # Of its keys and its tables, without its code.
    seconds: float = 0  # That reading and planning took.
    # Its code as it is now. A plan from before code was hashed has none of its own.
    study_code: dict[str, str] = field(default_factory=dict)
    file_keys: tuple[str, ...] = ()  # By which its file finds it, where the fingerprint cannot.

    @property
    def fingerprint(self) -> str | None:
        return fingerprints.with_code(self.bare_fingerprint, self.study_code)

    @property
    def where(self) -> str:
        return self.study.where

    @property
    def folder(self) -> Path:
        return self.study.folder

    @property
    def track(self) -> dict[str, Config]:
        """Not journalled: it may hold a secret."""
        return self.study.spec.track.chosen()

    @property
    def sizes(self) -> dict[str, int]:
        sets = {**self.dataset.valid, "test": self.dataset.test} if self.dataset else {}
        sizes = {name: len(rows.y) for name, rows in sets.items() if rows}
        if self.dataset and self.dataset.parts and self.dataset.test:
            sizes["test"] = self.dataset.parts.sizes["test"]
        return sizes

    def as_submitted(self, plan: Plan, settings: Settings) -> "Resolved":
        """With the plan that its fingerprint had, whose data is in the store."""
        if plan.signature() == (signature := self.plan.signature()):
            return self
        run_id = settings.run_id if self.settings.run_id == signature else self.settings.run_id
        return self._with_plan(plan, None).with_settings(run_id=run_id)

    def _with_plan(self, plan: Plan, data: Dataset | None) -> "Resolved":
        stop, iterations = _limits(self.study.spec, plan)
        # Today's notes would describe a split and columns that this plan does not have.
        notes = [*_about_stored(plan), *_about_search(self.study, plan)]
        stored = replace(self, plan=plan, dataset=data, notes=notes)
        return stored.with_settings(stop=stop, iterations=iterations)

    def with_code(self, code: dict[str, str]) -> "Resolved":
        """Return it as a study of the code that has those hashes."""
        plan = self.plan.model_copy(update={"code": code})
        return replace(self, plan=plan, study_code=code)

    def with_settings(self, **changes: Any) -> "Resolved":
        return replace(self, settings=self.settings.model_copy(update=changes))

    def upload(self, store: Store) -> None:
        if (code := self.study.metric_code) and (snapshot := self.settings.snapshot):
            store.write(snapshot.key, code.tar())
        if self.dataset:
            self.dataset.upload(self.dataset.plan(), store)


def planned(study: StudyFile, load: Loader) -> Resolved:
    began, given = time.monotonic(), study
    study = objectives.with_main_name(given)
    spec = written = study.spec
    data = None
    with located(study.where), progress.step("Planning"):
        if spec.resources.gpus > 1:
            raise InputError(
                "resources.gpus: an actor has one GPU at most. Set it to 1, and raise "
                "resources.actors to use more."
            )
        plan: Plan
        if spec.data and not spec.trial:
            objectives.check_name(spec)
            if (data := load(study, spec.data)).is_for_one_model and spec.is_blend:
                spec = spec.model_copy(
                    update={"final": spec.final.model_copy(update={"ensemble": 1})}
                )
                study = replace(study, spec=spec)
            plan = _with_its_code(study, booster_plan.plan(study, data))
            booster_plan.check(plan, study, data)
            notes = [*_inferred(spec, plan, data), *data.notes, *_about_search(study, plan)]
            notes += idle_parameters.warnings(plan.training, not plan.portfolio)
            notes += objectives.disagreements(plan)
            notes += overrides.check(plan, spec.resources.actors)
            notes += footprint.warnings(plan.training, data, spec.is_blend, plan.portfolio)
            test_rows = len(data.test.y) if data.test and plan.ensemble > 1 else 0
            settings = _settings(study, plan, test_rows=test_rows, format=data.format)
        elif spec.trial and not spec.data:
            plan = _with_its_code(study, trial_plan.plan(study, spec.trial))
            notes, settings = _about_search(study, plan), _settings(study, plan)
        else:
            raise InputError(
                'data: a study takes either "data" or "trial". '
                'Write {"data": {"train": "train.csv", "label": "COLUMN"}}.'
            )
    log.debug("%s resolves to study %s.", study.where, plan.signature())
    return Resolved(
        study,
        written,
        plan,
        settings,
        data,
        notes,
        bare_fingerprint=fingerprints.of_study(written, data),
        seconds=time.monotonic() - began,
        study_code=plan.code,
        file_keys=_file_keys(given, data, plan),
    )


def _with_its_code(study: StudyFile, plan: AnyPlan) -> AnyPlan:
    return plan.model_copy(update={"code": study_code.find(study, plan).digests()})


def _file_keys(study: StudyFile, data: Dataset | None, plan: Plan) -> tuple[str, ...]:
    keys = [fingerprints.of_file(study)]
    if study.plain:
        plain = objectives.with_main_name(replace(study, spec=study.plain)).spec
        fingerprint = fingerprints.with_code(fingerprints.of_study(plain, data), plan.code)
        keys += filter(None, [fingerprints.of_overridden(fingerprint, study.spec.name)])
    return tuple(keys)


def _limits(spec: Spec, plan: Plan) -> tuple[Stop, int | None]:
    """`stop` and `search.iterations`, with a default where the study would have no end."""
    stop, search, iterations = spec.stop, spec.search, spec.search.iterations
    algorithm = plan.search.algorithm
    ends_itself = algorithm == "none" or (algorithm == "grid" and spec.space is not None)
    ends_itself |= isinstance(plan, BlendPlan) or (isinstance(plan, TrainingPlan) and plan.grows)
    if not (stop.seconds or stop.trials or stop.patience or iterations or ends_itself):
        if algorithm in ("hyperband", "bohb") and (search.max_budget or search.min_budget):
            iterations = len(plan.search.budgets)  # Each kind of bracket once.
        else:
            stop = stop.model_copy(update={"seconds": DEFAULT_SECONDS})
    return stop, iterations


def _settings(study: StudyFile, plan: Plan, **more: Any) -> Settings:
    spec, search, run_id = study.spec, study.spec.search, None
    stop, iterations = _limits(spec, plan)
    if spec.trial and spec.trial.hpbandster:
        run_id = spec.trial.run_id or plan.signature()
        environment.nameserver()
        if spec.resources != Resources():
            raise InputError("resources: HpBandSter's workers bring their own. Remove it.")

    def whole(source: str) -> str:
        path = specfile.whole(source, study.folder, study.frames)
        return redacted(path) if "://" in path else path

    sources: dict[str, Any] = {}
    if data := spec.data:
        sources = data.model_dump(exclude_defaults=True) | {"train": whole(data.train)}
        sources |= {"valid": {k: whole(v) for k, v in data.valid.items()}} if data.valid else {}
        sources |= {"test": whole(data.test)} if data.test else {}
    keys = {key: getattr(spec, key) for key in ("name", "comment", "resources")} | more
    keys["code_folder"] = str(study.folder) if spec.trial or plan.runs_code else None
    if study.metric_code:
        digest = hashlib.sha256(study.metric_code.tar()).hexdigest()
        keys["snapshot"] = Snapshot(commit=digest, digest=digest, folder="")
    limits: Config = {"stop": stop, "max_parallel": search.max_parallel, "iterations": iterations}
    return Settings(sources=sources, run_id=run_id, **limits, **keys)


def _about_search(study: StudyFile, plan: Plan) -> list[Note]:
    notes = list[str]()
    if plan.search.algorithm == "none" and study.spec.space:
        notes.append('The algorithm is "none", so the space is not used.')
    if plan.search.algorithm == "grid":
        count = grid.most_configs(plan.space, plan.search.points)
        notes.append(f"The grid has up to {count:,} configurations.")
    if isinstance(plan, BlendPlan):
        again = ", each trained again on all rows" * plan.refit
        notes.append(f"The model is a blend of trials{again}. final.ensemble=1 gives one model.")
    elif isinstance(plan, TrainingPlan) and plan.refit:
        notes.append("The model is trained again on all rows. final.refit=false leaves that out.")
    if isinstance(plan, TrainingPlan) and plan.grows and (parts := plan.training.data.parts):
        notes.append(f"It searches on {parts.sampled:,} rows, and gives the best trials more.")
    if plan.start_from:
        notes.append(f"It starts from {len(plan.start)} trial(s) of study {plan.start_from}.")
    for name in study.spec.track.chosen():
        if not find_spec(name):
            notes.append(f"track.{name}: {name} is not installed, so it will get nothing.")
    return [*study.notes, *map(Note, notes)]


def _about_stored(plan: Plan) -> list[Note]:
    """Describe a plan whose data is in the store, and was not read just now."""
    if not isinstance(plan, TrainingPlan):
        return []
    data = plan.training.data
    way = f"{data.folds} fold(s) of train" if data.folds else "one set of rows"
    return [
        Note(f"Task: {plan.training.task}. Metric: {plan.metric}, {plan.direction}."),
        Note(f"Train: {data.rows:,} rows, {data.features} features, as they were first encoded."),
        Note(f"Validation: {way}, as when the study was first submitted."),
    ]


def _inferred(spec: Spec, plan: Plan, data: Dataset) -> list[Note]:
    classes = data.encoding.label.categories or []
    task = data.task + ("" if spec.task else " (inferred)")
    if data.task == "binary":
        task += f", positive class {quoted(classes[1])}"
        why = "the rarer; " * labels.wants_the_rarer(spec)
        task += "" if spec.data and spec.data.positive else f" ({why}data.positive picks the other)"
    elif classes:
        task += f", {len(classes)} classes"
    metric = f"{plan.metric}{'' if spec.metric else ' (inferred)'}, {plan.direction}"
    features = data.encoding.features
    categorical = sum(column.categories is not None for column in features)
    kind = "sparse" if data.train.is_sparse else f"{categorical} categorical"
    size = f"{data.rows:,} rows, {data.encoding.width} features ({kind})"
    return [Note(f"Task: {task}. Metric: {metric}."), Note(f"Train: {size}.")]
