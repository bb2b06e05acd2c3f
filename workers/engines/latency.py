"""The faster models within a model, and the one that meets final.max_latency_ms."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from coord.blending import latency, timing, weights
from coord.portable.ensemble import Ensemble
from coord.schema.results import Option
from workers.engines import predictions
from workers.engines.weighing import Weighing

FRONT_SCORES = 20_000  # Rows times classes, by which the smaller models are told apart.
HEADROOM = 0.8  # Of the limit, the share that a model may take when it is timed.
WORTH_TIMING = 1.5  # A model is timed if its estimate is under this many times the limit.
TIMED_ROWS = 30


def front(whole: Weighing) -> list[Option]:
    """Return each smaller model that no faster one equals, if the candidates have been timed."""
    if not all(candidate.row_seconds for candidate in whole.candidates.values()):
        return []
    count = FRONT_SCORES * len(whole.rows.y) // whole.fitted.unseen.size
    margins = {trial: own[:count] for trial, own in whole.unbiased.items()}
    by_whole = whole.predictions(weights.blended(margins, whole.fitted.weights))

    @cache
    def excess(trials: tuple[int, ...]) -> float:
        """Set those trials' score beside the whole model's, on the rows that both predict."""
        shares = {trial: whole.fitted.weights.get(trial, 1) for trial in trials}
        by_part = whole.predictions(weights.blended(margins, shares))
        shared = slice(min(len(by_whole), len(by_part)))
        rows = whole.rows.take(shared)
        return whole.score(rows, by_part[shared]) - whole.score(rows, by_whole[shared])

    def value(counts: dict[int, int]) -> float:
        return (whole.estimate + excess(tuple(counts))) * (1 - whole.bagging_gain(counts))

    counts = latency.choices(whole.candidates, whole.model_counts)
    options = latency.options(counts, whole.candidates, whole.plan.training.data.features, value)
    scored = [option for option in options if math.isfinite(option.value)]
    return latency.front(scored, whole.plan.loss)


def choices(whole: Weighing, options: list[Option]) -> Iterator[Weighing]:
    """Yield the models that may be fast enough, the best first. There is always one."""
    limit = whole.plan.max_latency_ms
    if not limit or not options:
        yield whole
        return
    likely = [option for option in options if option.ms <= WORTH_TIMING * limit]
    for option in reversed(likely or options[:1]):
        candidates = [whole.candidates[trial] for trial in option.models]
        yield Weighing(whole.task, candidates, option.models)


def timed(weighing: Weighing) -> float:
    """Return the milliseconds that the model takes for one row, as it would ship."""
    members = []
    for trial, parts in weighing.parts.items():
        config, weight = weighing.candidates[trial].config, weighing.fitted.weights[trial]
        for part in parts:
            member = predictions.load(weighing.task, config, part.model)
            members.append(replace(member, weight=weight * part.share))
    ensemble = Ensemble(members, weighing.link)
    seconds = timing.row_seconds(ensemble.predict, weighing.validation, TIMED_ROWS)
    return latency.overhead_ms(weighing.plan.training.data.features) + 1000 * seconds
