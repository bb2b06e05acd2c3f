"""A study's model as files: the boosters' own, the card, and the parameters behind them."""

import logging
from dataclasses import dataclass

from coord import boosters, model
from coord.blending import margins
from coord.boosters import folds
from coord.data.encoding import Encoding
from coord.schema import BoosterName, Config
from coord.schema.events import Calibration
from coord.schema.recipes import Wanted
from coord.state import JobState, StudyState, views
from coord.state.bags import Bags
from coord.storage import Damaged, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """How one job's model was trained."""

    booster: BoosterName
    params: Config
    stages: list[tuple[int, int]]  # The round that each ends at, and its seed.
    weight: float
    key: str  # Of the model, in the store.
    is_cut: bool  # To its best round.

    @property
    def exported(self) -> Config:
        return self.params | {"seed": self.stages[0][1], "n_estimators": self.stages[-1][0]}


def recipe(state: StudyState, job: JobState, weight: float = 1) -> Recipe:
    training, result, seed = state.training_plan.training, job.result, state.plan.search.seed
    assert result
    name, chosen = training.choose(job.job.config)
    params = boosters.implied(name, training, chosen) | boosters.info(name).ALWAYS
    starts = [start for start in (0, *_resumed_at(state, job)) if start < result.best_round]
    seeds = [boosters.job_seed(seed, job.job.trial or 0, start, job.job.fold) for start in starts]
    stages = list(zip([*starts[1:], result.best_round], seeds, strict=True))
    final = state.final.result if state.final else None
    if state.bags:
        return Recipe(name, params, stages, weight, str(result.model), True)
    own = final and (final.refits.get(job.job.id) or (None if final.weights else final.model))
    is_rebuilt = final and (job.job.id if final.weights else "") in final.rebuilt
    if own and (views.is_refitted(state) or is_rebuilt):
        stages = [(result.best_round, boosters.refit_seed(seed))]
    return Recipe(name, params, stages, weight, str(own or result.model), bool(own))


def _resumed_at(state: StudyState, job: JobState) -> list[int]:
    assert job.result and job.outcome
    if job.result.starts or not job.outcome.resumed_from or not (parent := job.job.parent):
        return job.result.starts
    # A journal from before `starts` still has the rungs.
    below = (one for one in state.search_jobs() if one.job.trial == job.job.trial and one.result)
    [before] = [one for one in below if one.job.budget == parent.budget]
    return [*_resumed_at(state, before), parent.result.rounds]


def recipes(state: StudyState) -> list[Recipe]:
    assert state.best
    return [recipe(state, *member) for member in views.members(state) or [(state.best, 1.0)]]


def files(state: StudyState, store: Store) -> dict[str, bytes]:
    training, bags = state.training_plan.training, state.bags
    assert state.best
    last = state.shipped and state.shipped.result
    found = model.files(
        _blend(state, bags, store) if bags else _ensemble(state, store),
        training.task,
        Encoding.model_validate_json(store.read(training.data.encoding_key)),
        state.settings.format,
        link=margins.link(training.task) if bags else "identity",
        calibration=bags.blend.calibration if bags and bags.blend else Calibration(),
        threshold=last.threshold if last else None,
        packed=bool(bags),
        log_labels=training.log_labels,
    )
    if key := training.data.preprocessor_key:
        found[model.PREPROCESSOR] = store.read(key)
    extras = {model.INTERVALS: last.intervals, model.PROFILE: last.profile} if last else {}
    for name, key in extras.items():
        try:
            found |= {name: store.read(key)} if key else {}
        except Damaged as error:
            log.warning("The folder has no %s. %s", name, error)
    return found


def _ensemble(state: StudyState, store: Store) -> list[model.SavedMember]:
    members = []
    for one in recipes(state):
        rounds, contents = one.stages[-1][0], folds.contents(store.read(one.key))
        weight = one.weight / len(contents)
        members += [
            model.SavedMember(one.booster, weight, rounds, one.exported, content, is_cut=one.is_cut)
            for content in contents
        ]
    return members


def _blend(state: StudyState, bags: Bags, store: Store) -> list[model.SavedMember]:
    """Return a member for each model that the blend ships."""
    assert state.best
    members = []
    shares = [
        (job, one.weight * share)
        for one in bags.members()
        for job, share in zip(one.jobs, one.shares, strict=True)
    ]
    for job, weight in shares or [(state.best, 1.0)]:
        assert job.result
        one = recipe(state, job)
        member = model.SavedMember(
            booster=one.booster,
            weight=weight,
            rounds=job.result.best_round,
            params=one.exported,
            content=store.read(one.key),
            features=Wanted.of(job.job.config).model_dump(exclude_defaults=True),
            expansion=store.read(job.result.features) if job.result.features else None,
        )
        members.append(member)
    return members
