"""A study's model as files: the boosters' own, the card, and the parameters behind them."""

import gzip
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from coord import boosters, model
from coord.base import documents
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
    found, parts = _blend(state, bags, store) if bags else _ensemble(state, store)
    if key := training.data.preprocessor_key:
        found[model.PREPROCESSOR] = store.read(key)
    encoding = Encoding.model_validate_json(store.read(training.data.encoding_key))
    booster, written = training.choose(state.best.job.config)[0], state.settings.format
    blend = bags and (bags.blend.calibration if bags.blend else Calibration())
    last = state.shipped and state.shipped.result
    more: Config = {"blend": blend, "threshold": last and last.threshold}
    card = model.Card.of(booster, training.task, encoding, members=parts, written=written, **more)
    extras = {model.INTERVALS: last.intervals, model.PROFILE: last.profile} if last else {}
    for name, key in extras.items():
        try:
            found |= {name: store.read(key)} if key else {}
        except Damaged as error:
            log.warning("The folder has no %s. %s", name, error)
    return found | {model.CARD: documents.encoded(card.model_dump())}


def _ensemble(state: StudyState, store: Store) -> tuple[dict[str, bytes], list[model.Part]]:
    """Write the files of an ensemble or of one model.

    A file is called `model.*` only if the booster alone predicts from it what was scored. From a
    model of the labels' logarithms, it would predict those.
    """
    found, parts = {}, list[model.Part]()
    is_alone = not views.members(state) and not state.training_plan.training.log_labels
    for one in recipes(state):
        rounds, contents = one.stages[-1][0], folds.contents(store.read(one.key))
        if is_alone and len(contents) == 1:
            whole = None if one.is_cut else boosters.load(one.booster, contents[0])
            found[boosters.MODEL_FILES[one.booster]] = whole.save(rounds) if whole else contents[0]
            break
        weight = one.weight / len(contents)
        part = model.Part(booster=one.booster, weight=weight, rounds=rounds, params=one.exported)
        for content in contents:
            found[part.file(len(parts))] = content
            parts.append(part)
    return found, parts


def _blend(
    state: StudyState, bags: Bags, store: Store
) -> tuple[dict[str, bytes], list[model.Part]]:
    """Write a member's files for each model that the blend ships."""
    assert state.best
    found, parts = dict[str, bytes](), list[model.Part]()
    shares = [
        (job, one.weight * share)
        for one in bags.members()
        for job, share in zip(one.jobs, one.shares, strict=True)
    ]
    for job, weight in shares or [(state.best, 1.0)]:
        assert job.result
        one, features = (
            recipe(state, job),
            Wanted.of(job.job.config).model_dump(exclude_defaults=True),
        )
        about: Config = {"booster": one.booster, "params": one.exported, "features": features}
        part = model.Part(weight=weight, rounds=job.result.best_round, gzip=True, **about)
        contents = map(store.read, filter(None, [job.result.model, job.result.features]))
        found |= dict(zip(part.files(len(parts)), contents, strict=True))
        parts.append(part)
    names = [part.file(index) for index, part in enumerate(parts)]
    with ThreadPoolExecutor() as pool:
        packed = pool.map(lambda name: gzip.compress(found[name], 1, mtime=0), names)
        return found | dict(zip(names, packed, strict=True)), parts
