"""Check a study against its data, and infer what it leaves out. No process starts here."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from coord.base import progress
from coord.data.encoded_data import Dataset
from coord.errors import InputError, located
from coord.planning import (
    booster_plan,
    fingerprints,
    objectives,
    plan_notes,
    study_code,
    study_settings,
    trial_plan,
)
from coord.schema import Config, Note, Plan, Settings, StudyFile, TrainingPlan
from coord.schema.spec import Data, Spec
from coord.storage import Store

log = logging.getLogger(__name__)

StudySource = str | os.PathLike[str] | Mapping[str, Any]
Loader = Callable[[StudyFile, Data], Dataset]
AnyPlan = TypeVar("AnyPlan", bound=Plan)


@dataclass(frozen=True)
class Resolved:
    """A study that is ready to be submitted."""

    study: StudyFile
    written: Spec  # Its keys before planning changed any.
    plan: Plan
    settings: Settings
    dataset: Dataset | None  # None if it has no table, or if its rows are in the store already.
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
        """The trackers' keys. They are not journalled, because they may hold a secret."""
        return self.study.spec.track.chosen()

    @property
    def sizes(self) -> dict[str, int]:
        """The rows of each set that is scored."""
        return self.dataset.scored_sizes if self.dataset else {}

    def charged_seconds(self, storing_seconds: float) -> float:
        """Return what comes out of `stop.seconds` for reading, planning and storing the study.

        A blend's limit covers the whole command. Any other study's covers only its search.
        """
        if isinstance(self.plan, TrainingPlan) and self.plan.blend:
            return round(self.seconds + storing_seconds, 3)
        return 0

    def as_submitted(self, plan: Plan, settings: Settings) -> Self:
        """Return this study with the plan that it was first given, whose data is in the store."""
        signature = self.plan.signature()
        if plan.signature() == signature:
            return self
        run_id = self.settings.run_id
        if run_id == signature:  # It was not chosen, and stands for the study.
            run_id = settings.run_id
        limits = study_settings.limits(self.study.spec, plan)
        # Today's notes would describe a split and columns that this plan does not have.
        notes = [*plan_notes.about_stored_data(plan), *plan_notes.about_search(self.study, plan)]
        stored = replace(self, plan=plan, dataset=None, notes=notes)
        return stored.with_settings(stop=limits.stop, iterations=limits.iterations, run_id=run_id)

    def with_code(self, code: dict[str, str]) -> Self:
        """Return it as a study of the code that has those hashes."""
        plan = self.plan.model_copy(update={"code": code})
        return replace(self, plan=plan, study_code=code)

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, settings=self.settings.model_copy(update=changes))

    def upload(self, store: Store) -> None:
        """Put its rows in the store, and the source of a metric that was given as a function."""
        if self.study.metric_code and self.settings.snapshot:
            store.write(self.settings.snapshot.key, self.study.metric_code.tar())
        if self.dataset:
            self.dataset.upload(self.dataset.plan(), store)


def planned(given: StudyFile, load: Loader) -> Resolved:
    """Load a study's tables, make and check its plan, and say what was inferred."""
    began = time.monotonic()
    study = objectives.with_main_name(given)
    written = study.spec
    plan: Plan
    with located(study.where), progress.step("Planning"):
        _check_sections(written)
        if written.trial:
            data = None
            plan = _with_its_code(study, trial_plan.plan(study, written.trial))
            notes = plan_notes.about_search(study, plan)
        else:
            assert written.data
            objectives.check_name(written)
            data = load(study, written.data)
            plan = _checked_training_plan(study, data)
            notes = plan_notes.about_training(study, plan, data)
        settings = study_settings.of(study, plan, data)
    log.debug("%s resolves to study %s.", study.where, plan.signature())
    return Resolved(
        study=study,
        written=written,
        plan=plan,
        settings=settings,
        dataset=data,
        notes=notes,
        bare_fingerprint=fingerprints.of_study(written, data),
        seconds=time.monotonic() - began,
        study_code=plan.code,
        file_keys=_file_keys(given, data, plan),
    )


def draft(study: StudyFile, data: Dataset | None) -> Plan:
    """Return a study's plan without checking it, and so without running any of its code."""
    if study.spec.trial:
        return trial_plan.plan(study, study.spec.trial)
    assert data
    return booster_plan.plan(objectives.with_main_name(study), data)


def _check_sections(spec: Spec) -> None:
    if spec.resources.gpus > 1:
        raise InputError(
            "resources.gpus: an actor has one GPU at most. Set it to 1, and raise "
            "resources.actors to use more."
        )
    if (spec.data is None) == (spec.trial is None):
        raise InputError(
            'data: a study takes either "data" or "trial". '
            'Write {"data": {"train": "train.csv", "label": "COLUMN"}}.'
        )


def _checked_training_plan(study: StudyFile, data: Dataset) -> TrainingPlan:
    plan = _with_its_code(study, booster_plan.plan(study, data))
    booster_plan.check(plan, study, data)
    return plan


def _with_its_code(study: StudyFile, plan: AnyPlan) -> AnyPlan:
    return plan.model_copy(update={"code": study_code.find(study, plan).digests()})


def _file_keys(study: StudyFile, data: Dataset | None, plan: Plan) -> tuple[str, ...]:
    """Return the keys by which the file finds the study without its table, or its overrides."""
    of_file = fingerprints.of_file(study)
    if not study.plain:
        return (of_file,)
    without_overrides = objectives.with_main_name(replace(study, spec=study.plain)).spec
    fingerprint = fingerprints.with_code(fingerprints.of_study(without_overrides, data), plan.code)
    of_overridden = fingerprints.of_overridden(fingerprint, study.spec.name)
    return (of_file, of_overridden) if of_overridden else (of_file,)
