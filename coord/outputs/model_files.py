"""A study's model as files: the boosters' own, the card, and the parameters behind them."""

import logging
from dataclasses import dataclass

from coord import boosters, model
from coord.blending import margins
from coord.boosters import folds
from coord.data.encoding import Encoding
from coord.schema import DEFAULT_BOOSTER, BoosterName, Config, RefitJob
from coord.schema.recipes import Wanted
from coord.schema.results import Calibration, StoredModel
from coord.state import StudyState, TrialState
from coord.state.trials import stored_model
from coord.storage import Damaged, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """How one job's model was trained."""

    model: StoredModel
    weight: float
    booster: BoosterName
    params: Config
    features: Config  # The kinds that were generated for it.
    stages: list[tuple[int, int]]  # The round that each ends at, and its seed.

    @property
    def exported(self) -> Config:
        return self.params | {"seed": self.stages[0][1], "n_estimators": self.model.rounds}


def recipes(state: StudyState) -> list[Recipe]:
    """Return a recipe for each model that ships."""
    assert state.model
    student = state.model.student
    if student:
        stages = [(student.model.rounds, 0)]
        return [Recipe(student.model, 1, DEFAULT_BOOSTER, student.params, {}, stages)]
    return [
        _recipe(state, part.model, member.weight * part.share)
        for member in state.model.members
        for part in member.parts
    ]


def trial_recipe(state: StudyState, job: TrialState) -> Recipe:
    """Return how to train a job's trial with the booster alone: as it ships, or one fold of it."""
    assert state.model
    for member in state.model.members:
        if member.job == job.job.id and job.job.fold is None:
            return _recipe(state, member.parts[0].model, weight=1)
    return _recipe(state, stored_model(job), weight=1)


def files(state: StudyState, store: Store) -> dict[str, bytes]:
    plan, shipped = state.training_plan, state.model
    assert shipped
    data = plan.training.data
    contents = model.files(
        [member for recipe in recipes(state) for member in _saved(recipe, store)],
        plan.training.task,
        Encoding.model_validate_json(store.read(data.encoding_key)),
        state.settings.format,
        link=margins.link_of(plan),
        calibration=Calibration() if shipped.student else shipped.calibration,
        threshold=shipped.threshold,
        packed=plan.members.is_packed,
        log_labels=plan.training.log_labels,
    )
    if data.preprocessor_key:
        contents[model.PREPROCESSOR] = store.read(data.preprocessor_key)
    for name, key in (model.INTERVALS, shipped.intervals), (model.PROFILE, shipped.profile):
        try:
            if key:
                contents[name] = store.read(key)
        except Damaged as error:
            log.warning("The folder has no %s. %s", name, error)
    return contents


def _recipe(state: StudyState, stored: StoredModel, weight: float) -> Recipe:
    training, config = state.training_plan.training, state.jobs[stored.job].job.config
    booster, chosen = training.choose(config)
    params = boosters.implied(booster, training, chosen) | boosters.kind(booster).parameters.always
    features = Wanted.of(config).model_dump(exclude_defaults=True)
    return Recipe(stored, weight, booster, params, features, _stages(state, stored))


def _stages(state: StudyState, stored: StoredModel) -> list[tuple[int, int]]:
    """Training gets a new seed wherever it resumes."""
    if stored.seed is not None:
        return [(stored.rounds, stored.seed)]
    trained = state.jobs[stored.job]
    assert trained.result
    resumed_at = [] if isinstance(trained.job, RefitJob) else trained.result.starts
    starts = [0, *(start for start in resumed_at if start < stored.rounds)]
    ends = [*starts[1:], stored.rounds]
    search_seed, trial = state.plan.search.seed, trained.job.trial
    seeds = [boosters.job_seed(search_seed, trial, start, stored.fold) for start in starts]
    return list(zip(ends, seeds, strict=True))


def _saved(recipe: Recipe, store: Store) -> list[model.SavedMember]:
    """Return a member for each booster's model in a job's file: one, or one for each fold."""
    stored = recipe.model
    contents = folds.contents(store.read(str(stored.key)))
    expansion = store.read(stored.features) if stored.features else None
    return [
        model.SavedMember(
            booster=recipe.booster,
            weight=recipe.weight / len(contents),
            rounds=stored.rounds,
            params=recipe.exported,
            content=content,
            features=recipe.features,
            expansion=expansion,
            is_cut=stored.is_trimmed,
        )
        for content in contents
    ]
