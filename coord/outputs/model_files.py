"""A study's model as files: the boosters' own, the card, and the parameters behind them."""

from dataclasses import dataclass

from coord import boosters, model
from coord.base import documents
from coord.boosters import folds
from coord.data.encoding import Encoding
from coord.schema import BoosterName, Config
from coord.state import JobState, StudyState, views
from coord.storage import Store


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
    seeds = [boosters.seed([seed, job.job.trial or 0, start]) for start in starts]
    stages = list(zip([*starts[1:], result.best_round], seeds, strict=True))
    final = state.final.result if state.final else None
    own = final and (final.refits.get(job.job.id) or (None if final.weights else final.model))
    if own and state.training_plan.refit:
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
    training, each = state.training_plan.training, recipes(state)
    assert state.best
    found, parts = {}, list[model.Part]()
    is_single = not views.members(state)
    for one in each:
        rounds, contents = one.stages[-1][0], folds.contents(store.read(one.key))
        if is_single and len(contents) == 1:
            whole = None if one.is_cut else boosters.load(one.booster, contents[0])
            found[boosters.MODEL_FILES[one.booster]] = whole.save(rounds) if whole else contents[0]
            break
        weight = one.weight / len(contents)
        part = model.Part(booster=one.booster, weight=weight, rounds=rounds, params=one.exported)
        for content in contents:
            found[part.file(len(parts))] = content
            parts.append(part)
    if key := training.data.preprocessor_key:
        found[model.PREPROCESSOR] = store.read(key)
    encoding = Encoding.model_validate_json(store.read(training.data.encoding_key))
    booster, written = training.choose(state.best.job.config)[0], state.settings.format
    card = model.Card.of(booster, training.task, encoding, members=parts, written=written)
    return found | {model.CARD: documents.encoded(card.model_dump())}
