"""`auto` for a large table: search on a sample, and give the best trials more and more rows.

More rows bear larger trees, so a promotion changes the configuration and is a new trial. Every
job is scored on the same rows.
"""

import math
from dataclasses import dataclass, replace

from coord import boosters
from coord.sampling.samplers import ModelSampler
from coord.schema import MODEL, Config, Origin, TrainingPlan, TrialJob
from coordinator.search import costs, steps
from coordinator.search.auto.neighbours import Neighbours, Seen
from coordinator.search.steps import Effort, Limits, Search, Step

RATE, LAST_RATE = 0.2, 0.07  # Until a fit has all rows; and then, if there is no limit on time.
# Of stop.seconds: when the sample's time ends, and the rungs'.
FIRST_SHARE, RUNGS_SHARE = 0.15, 0.35
FIRST_TRIALS, MOST_FIRST_TRIALS = 12, 100  # On the sample: with no limit on time, and with one.
# On many rows a round costs much the same whatever its trees, so against the clock the rungs have
# only so many rounds, and choose what learns most in them.
RUNG_ROUNDS = 150
COST_POWER = 1.12  # A fit's time grows with its rows to this power: it takes more rounds too.
WORTH = 1.5  # The factor of more rows or a lower rate that is worth another fit.
NEARLY = 0.8  # Of the time for all rows. A fit's last rounds add little, so it may be cut short.
MOST_LAST_FITS = 3  # Side by side, on as many workers.


@dataclass
class _Trial:
    job: TrialJob
    family: int  # The trial on the sample that it comes from.
    loss: float = math.inf
    seconds: float = 0
    is_running: bool = True


class Growing(Search):
    has_baseline = False

    def __init__(self, plan: TrainingPlan) -> None:
        self._plan, self._sampled = plan, plan.training.data.sample_rows
        self._neighbours = Neighbours(plan)
        self._sampler = None if plan.paced else ModelSampler(plan)  # For a space of the user's.
        self._has_rate = any(name.endswith(boosters.RATE) for name in plan.space)
        self._trials: dict[int, _Trial] = {}
        self._seen: list[Seen] = []

    def propose(self, trial: int, limits: Limits) -> Step | None:
        top = max(self._sampled, int(min(self._plan.training.data.rows, limits.rows)))
        most = steps.most_trials(self._plan.search, limits)
        running = [one for one in self._trials.values() if one.is_running]
        if trial >= most or len(running) >= limits.slots:
            return None
        if most <= max(1, len(self._plan.start)):  # There is nothing to choose between.
            return self._drawn(trial, limits, top)
        spent = 1 - limits.seconds_left / limits.seconds if limits.seconds else 0
        first = sum(not one.job.rung for one in self._trials.values())
        room = min(most - 1, MOST_FIRST_TRIALS if limits.seconds else FIRST_TRIALS)
        has_result = any(one.loss < math.inf for one in self._trials.values())
        is_searching = first < room and trial < most - 1 and spent < FIRST_SHARE
        is_stuck = not has_result and not running
        if (is_searching or is_stuck) and (step := self._drawn(trial, limits, self._sampled)):
            return step
        if not has_result or sum(bool(one.job.rung) for one in running) >= limits.workers:
            return None
        if trial < most - 1 and (step := self._promotion(trial, limits, top, spent)):
            return step
        if any(one.job.rung < self._last_rung(top) for one in running):
            return None  # One of them may be the best.
        return self._last_fit(trial, limits, top, {one.family for one in running})

    def exhausted_reason(self, limits: Limits) -> str:
        if limits.seconds:
            return "no larger fit is possible in the time left"
        return "no larger fit is possible"

    def _drawn(self, trial: int, limits: Limits, rows: int) -> Step | None:
        plan, neighbours = self._plan, self._neighbours
        starts: list[tuple[Config | None, Origin]] = [(one, "user") for one in plan.start]
        starts += [(neighbours.at_rate(one, RATE), "portfolio") for one in plan.portfolio if one]
        drawn = next(((c, origin) for c, origin in starts if c and neighbours.is_new(c)), None)
        if not drawn and self._sampler:
            drawn = self._sampler.draw(trial)
        elif not drawn:
            running = (one.job.config for one in self._trials.values() if one.is_running)
            points = list(map(neighbours.point, running))
            left = limits.seconds_left
            config = neighbours.draw(trial, self._seen, points, RATE, 0.3, left, limits.one_cpu)
            drawn = (config, "model") if config else None
        rung = 0 if rows == self._sampled else self._last_rung(rows)
        return drawn and Step(trial, self._budget(limits, rung == 0), 0, rung, *drawn, rows=rows)

    def _budget(self, limits: Limits, is_rung: bool) -> int:
        top = self._plan.search.max_budget
        is_short = is_rung and limits.seconds and self._plan.paced and self._has_rate
        return min(top, RUNG_ROUNDS) if is_short else top

    def _rungs(self, top: int) -> list[int]:
        """The rows of those between the sample and the last fits."""
        factor, rungs = self._plan.search.eta**1.5, [self._sampled]
        while rungs[-1] * factor**2 < 2 * top:
            rungs.append(round(rungs[-1] * factor))
        return rungs

    def _last_rung(self, top: int) -> int:
        return len(self._rungs(top))

    def _promotion(self, trial: int, limits: Limits, top: int, spent: float) -> Step | None:
        """The best of each rung go on to the next, while that fits the rungs' time."""
        spare = (RUNGS_SHARE - spent) * limits.seconds if limits.seconds else math.inf
        for rung, rows in list(enumerate(self._rungs(top)))[1:]:
            below = [one for one in self._trials.values() if one.job.rung == rung - 1]
            there = {one.family for one in self._trials.values() if one.job.rung >= rung}
            done = sorted((one for one in below if one.loss < math.inf), key=lambda one: one.loss)
            places = round(len(below) / self._plan.search.eta)
            if rung > 1 and (places < 2 or len(done) < len(below)):
                break  # A lone winner goes straight to the last fit.
            for one in done[: max(1, places)]:
                if one.family not in there and self._cost(one, rows, limits) < spare:
                    return replace(
                        self._grown(trial, one, rung, rows, RATE), budget=self._budget(limits, True)
                    )
        return None

    def _last_fit(self, trial: int, limits: Limits, top: int, busy: set[int]) -> Step | None:
        """As many rows as end in time, and with all of them as low a rate."""
        done = [one for one in self._trials.values() if one.loss < math.inf]
        one = min((t for t in done if t.family not in busy), key=lambda t: t.loss, default=None)
        if not one or len(busy) >= MOST_LAST_FITS or (busy and not limits.seconds):
            return None
        rows, rate = top, LAST_RATE
        if limits.seconds:
            again = 1 + costs.MORE_ROWS * self._plan.refit
            room = limits.seconds_left / again / self._cost(one, top, limits)
            rows = top if room > NEARLY else int(top * room ** (1 / COST_POWER))
            rate = RATE / max(1, room)
        step = self._grown(trial, one, self._last_rung(top), rows, rate)
        tried = [t.job for t in self._trials.values() if t.family == one.family or not busy]
        is_larger = all(rows > job.rows * (1 if rows == top else WORTH) for job in tried)
        rates = (self._rate(job.config) for job in tried if job.rows >= rows)
        is_slower = rows == top and all(WORTH * self._rate(step.config) < was for was in rates)
        return step if is_larger or is_slower else None

    def _rate(self, config: Config | None) -> float:
        return (self._plan.paced and self._neighbours.rate(config or {})) or RATE

    def _cost(self, one: _Trial, rows: int, limits: Limits) -> float:
        """At `RATE`. A job on the sample shares its worker, and a larger one has all the cores."""
        cores = 1 if one.job.rung else max(1, min(limits.slots / limits.workers, 4))
        seconds = one.seconds * self._rate(one.job.config) / RATE / cores
        return float(seconds * (rows / one.job.rows) ** COST_POWER)

    def _grown(self, trial: int, one: _Trial, rung: int, rows: int, rate: float) -> Step:
        config = dict(one.job.config)
        if self._plan.paced:
            model = config.get(MODEL) or next(iter(self._plan.training.boosters))
            least = boosters.spaces(model).least(rows)
            for name, value in one.job.config.items():
                if power := boosters.spaces(model).GROWTH.get(name.rpartition(".")[2]):
                    dimension, factor = self._plan.space[name], (rows / one.job.rows) ** power
                    value = value * factor if dimension.log else value + math.log2(factor)
                    value = max(value, least.get(name.rpartition(".")[2], 0))
                    config[name] = dimension.nearest(float(f"{value:.3g}"))
            config = self._neighbours.at_rate(config, rate)
        return Step(
            trial, self._plan.search.max_budget, one.family, rung, config, "model", rows=rows
        )

    def add(self, job: TrialJob) -> None:
        is_promoted = job.rung > 0 and job.origin == "model"
        self._trials[job.trial] = _Trial(job, job.bracket if is_promoted else job.trial)
        self._neighbours.add(job.config)
        if self._sampler and not is_promoted:
            self._sampler.add(job.config)

    def report(
        self, job: TrialJob, loss: float | None, converged: bool, effort: Effort
    ) -> list[int]:
        one = self._trials[job.trial]
        one.is_running, one.seconds = False, max(effort.seconds, 1e-3)
        one.loss = math.inf if loss is None else loss
        if not job.rung:
            self._seen.append(Seen(self._neighbours.point(job.config), one.loss, one.seconds))
            if self._sampler:
                self._sampler.observe(job.trial, job.config, 0, loss)
        return [job.trial]
