"""When a blend's members are trained again on all rows, and how slowly."""

import heapq
import math
from dataclasses import dataclass
from statistics import fmean

from coord.blending import agreement
from coord.blending.shipping import MOST_TREES
from coord.schema import BlendPlan, Job
from coord.schema.events import Member, Parent
from coord.state import StudyState
from coord.state.bags import Bag, Bags
from coordinator.search.blend.mutation import is_rate
from coordinator.search.blend.trials import rate_of
from coordinator.search.steps import Limits

ROUNDS = 1.1  # More rows bear more rounds.
# Of the rounds that were trained. After a drift the best round comes early, before the latest
# rows could be learnt.
DRIFT_ROUNDS = 0.8
NEEDED_COST = 1.6  # In folds, with room to spare: a blend with no folds cannot ship without it.
ROOM = 1.1  # For the error in the time of any other, which is stopped if it is late.
SLOWINGS = 3, 2.5, 2, 1.7, 1.4, 1.2, 1  # What the learning rate may be divided by.
SLOWEST = 0.025
# Of stop.seconds, the most that is kept for slower refits, and for any.
SLOW_SHARE, MOST_SHARE = 0.25, 0.4


@dataclass(frozen=True)
class Refits:
    """With `plan.refit`, a refit takes the place of its member's other models.

    With `plan.refit_weight` it joins them. It then runs only if there is time, and as slowly as
    that allows.
    """

    state: StudyState
    plan: BlendPlan
    bags: Bags

    def seconds(self, limits: Limits) -> float:
        """To keep at the end of the study. -1 if no refit is wanted."""
        if not (waiting := self._waiting()):
            return -1
        if self.plan.refit:
            costs = [self._needed_seconds(bag) for bag in waiting]
            return max(sum(costs) / limits.slots, *costs)
        if limits.seconds_left > MOST_SHARE * (whole := limits.seconds or 0):
            return 0  # It cannot be due, and working it out would delay every job.
        slow, fast = (self._span(waiting, by, limits) for by in (self._most_slowing(), 1))
        wait = fmean(bag.fold_seconds for bag in waiting)  # Until this is next asked.
        return max(min(slow + wait, SLOW_SHARE * whole), min(fast + wait, MOST_SHARE * whole))

    def next(self, limits: Limits, left: float) -> Job | None:
        """`left` is the time that a job would have, once it has a slot."""
        job = self._next(limits, left)
        return self._with_scored_models(job) if job else None

    def _next(self, limits: Limits, left: float) -> Job | None:
        waiting = self._waiting()
        if self.plan.refit:  # The first runs whatever the time.
            is_first = not any(bag.refit for bag in self.bags.live.values())
            fitting = (bag for bag in waiting if is_first or self._needed_seconds(bag) < left)
            return next((self._job(bag, 1) for bag in fitting), None)
        chosen: list[Bag] = []
        for bag in waiting:
            if self._span([*chosen, bag], 1, limits) <= limits.seconds_left:
                chosen.append(bag)
        if not chosen:
            return None
        most = self._most_slowing()
        slowings = (min(by, most) for by in SLOWINGS)
        by = next(by for by in slowings if self._span(chosen, by, limits) <= limits.seconds_left)
        if not limits.seconds:  # Measured times must not change the order.
            return self._job(chosen[0], by)
        return self._job(max(chosen, key=lambda bag: self._cost(bag, self._job(bag, by))), by)

    def _waiting(self) -> list[Bag]:
        """The blend's members, the heaviest first, that have yet to learn from all rows."""
        members = [one.bag for one in self.bags.members()] or filter(None, [self.bags.best()])
        return [bag for bag in members if self.plan.refits and not bag.refit]

    def _needed_seconds(self, bag: Bag) -> float:
        """Return the time to keep for a refit that its member cannot ship without."""
        trained = max(1, fmean(result.rounds for result in bag.results))
        return NEEDED_COST * bag.fold_seconds * max(1, self._rounds(bag) / (ROUNDS * trained))

    def _most_slowing(self) -> float:
        """Only on the built-in space, and not so far that the blend is slow to predict."""
        if not self.plan.paced or self.plan.max_latency_ms:
            return 1
        rounds = sum(self._rounds(one.bag) for one in self.bags.members())
        return max(
            1, min(SLOWINGS[0], MOST_TREES / max(1, rounds * self.plan.training.round_trees))
        )

    def _span(self, bags: list[Bag], by: float, limits: Limits) -> float:
        """Until those refits have ended, if the longest goes first and the open jobs before all."""
        costs = sorted((self._cost(bag, self._job(bag, by)) for bag in bags), reverse=True)
        ahead = [
            max(0, self._cost(bag, one.job) - (limits.now - (one.started or limits.now)))
            for one in self.state.open.values()
            if one.job.trial is not None and (bag := self.bags.live.get(one.job.trial))
        ]
        free, end = [0.0] * math.ceil(min(limits.slots, len(ahead) + len(costs))), 0.0
        for cost in ahead:
            heapq.heapreplace(free, free[0] + cost)
        for cost in costs:
            end = max(end, free[0] + cost)
            heapq.heapreplace(free, free[0] + cost)
        return end

    def _cost(self, bag: Bag, job: Job) -> float:
        """A fold has fewer rows than a refit, and goes on past its best round."""
        if job.kind != "refit":
            return bag.fold_seconds
        trained = max(1, fmean(result.rounds for result in bag.results))
        rows = self.plan.folds / max(1, self.plan.folds - 1)
        return ROOM * bag.fold_seconds * max(1, rows * job.budget / trained)

    def _rounds(self, bag: Bag) -> float:
        results = bag.results
        rounds = ROUNDS * fmean(result.best_round for result in results)
        data = self.plan.training.data
        if data.apart == "times" or data.ordered or self.state.settings.sources.get("time"):
            latest = ROUNDS * results[-1].best_round  # Its rows are the most like a refit's.
            return max(rounds, latest, DRIFT_ROUNDS * fmean(result.rounds for result in results))
        return rounds

    def _job(self, bag: Bag, by: float) -> Job:
        first, rounds, config = bag.first, self._rounds(bag), bag.first.config
        if (rate := rate_of(config)) and (by := min(by, rate / SLOWEST, first.budget / rounds)) > 1:
            slower = float(f"{rate / by:.3g}")
            config = {name: slower if is_rate(name) else one for name, one in config.items()}
            rounds *= by
        changes = {
            "id": f"{bag.trial}-refit{self.state.tag}",
            "kind": "refit",
            "fold": None,
            "config": config,
            "budget": min(round(rounds), first.budget),
            "parent": Parent(budget=first.budget, result=bag.results[0].brief()),
        }
        return first.model_copy(update=changes)

    def _with_scored_models(self, job: Job) -> Job:
        """Name the folds' models that a refit is checked by."""
        assert job.trial is not None
        booster, members = self.plan.training.choose(job.config)[0], []
        count = agreement.models(self.plan.training.data)
        for fold in self.bags.live[job.trial].done[-count:]:
            assert fold.result
            members.append(Member(job=fold.job.id, booster=booster, result=fold.result.brief()))
        return job.model_copy(update={"members": members})
