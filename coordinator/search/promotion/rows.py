"""Search on a sample of a large table, and give the best trials more and more rows.

The sample is rung 0. The rungs above it have more rows, and the last fits have as many as time and
memory allow. More rows bear larger trees, so a promotion changes the configuration and is a new
trial, whose `bracket` is its family. Every job is scored on the same rows, and any may be a member.
"""

import math
from dataclasses import dataclass

from coord.boosters.experience import QUICK_ROWS
from coord.sampling.protocol import Parent, Request, Sampler
from coord.sampling.space import identity
from coord.sampling.starts import Starts, without_repeats
from coord.schema import Config, SelectionJob, TrialJob
from coord.schema.recipes import without_unused
from coord.state import StudyState
from coordinator.search import configs, costs, final_stage, steps
from coordinator.search.costs import Pace
from coordinator.search.promotion.rows_optional import SAMPLE_ROUNDS, OptionalFits
from coordinator.search.steps import Limits, Outcome, Proposal, Search, Step

RATE = 0.2  # Until a fit has all rows.
UNTIMED_LAST_RATE = 0.07  # Then, if there is no limit on time.

# The shares of the search's time after which the sample's is over, and the rungs'.
SAMPLE_SHARE = 0.15
RUNGS_SHARE = 0.35
# The most trials on the sample.
TIMED_SAMPLE_TRIALS = 100
UNTIMED_SAMPLE_TRIALS = 12
COST_EXPONENT = 0.3  # How much the sampler favours cheap configurations.
PARENTS = 3  # The best trials, near which a blend draws.

RUNG_POWER = 1.5  # A rung has eta to this power times the rows of the one below.
# On many rows a round costs much the same whatever its trees, so against the clock the rungs have
# only so many rounds, and choose what learns most in them.
RUNG_ROUNDS = 150

WORTH = 1.5  # The factor of more rows or a lower rate that is worth another fit.
NEARLY = 0.8  # Of the time for all rows. A fit's last rounds add little, so it may be cut short.
MOST_LAST_FITS = 3  # Side by side, on as many workers.


@dataclass
class _Trial:
    job: TrialJob
    family: int  # The trial on the sample that it comes from.
    loss: float = math.inf
    seconds: float = 0
    rounds: int = 0
    has_converged: bool = False
    is_running: bool = True


class MoreRows(Search):
    has_baseline = False

    def __init__(self, state: StudyState, sampler: Sampler) -> None:
        self._state = state
        self._plan = plan = state.training_plan
        self._sampler = sampler
        self._optional = OptionalFits(state, plan)
        portfolio = [
            configs.at_rate(plan, without_unused(config), RATE)
            for config in plan.portfolio
            if config and not plan.training.is_optional(config)
        ]
        self._starts = Starts(plan.start, without_repeats(portfolio, plan.start, identity))
        self._sample_rows = plan.training.data.sample_rows
        self._sets_rate = plan.paced and any(map(configs.is_rate, plan.space))
        self._trials: dict[int, _Trial] = {}

    def propose(self, trial: int, limits: Limits) -> Proposal | None:
        most_trials = steps.most_trials(self._plan.search, limits)
        running = self._running()
        is_selecting = any(isinstance(job.job, SelectionJob) for job in self._state.open.values())
        if trial >= most_trials or len(running) >= limits.slots or is_selecting:
            return None
        if most_trials <= max(1, len(self._plan.start)):  # There is nothing to choose between.
            return self._new_trial(trial, limits, is_on_sample=False)

        is_last_trial = trial + 1 >= most_trials  # That one is kept for a last fit.
        has_result = any(other.loss < math.inf for other in self._trials.values())
        is_sampling = not is_last_trial and self._is_sampling(limits)
        if is_sampling or not (has_result or running):
            step = self._new_trial(trial, limits, is_on_sample=True)
            if step:
                return step

        large_jobs = [other for other in running if other.job.rung]  # Each takes a whole worker.
        if not has_result or len(large_jobs) >= limits.workers:
            return None
        if self._plan.blend and not self._state.work_seen_by:  # The sample's blend comes first.
            return None if running else self._selection()
        step = None if is_last_trial else self._promotion(trial, limits)
        step = step or self._last_fit(trial, limits)
        if step and not running and self._has_unselected_results():
            return self._selection()  # So that a study that is stopped has them in its model.
        return step

    def add(self, job: TrialJob) -> None:
        is_promoted = job.rung > 0 and job.origin == "model"
        self._trials[job.trial] = _Trial(job, family=job.bracket if is_promoted else job.trial)
        self._sampler.add(job.config)
        is_given = job.origin == "user"
        if is_given or not (is_promoted or self._plan.training.is_optional(job.config)):
            self._starts.add(job.config)

    def report(self, outcome: Outcome) -> list[int]:
        trial = self._trials[outcome.job.trial]
        trial.is_running = False
        trial.loss = outcome.loss
        trial.seconds = outcome.cost.above_zero().seconds
        trial.rounds = outcome.cost.rounds
        trial.has_converged = outcome.converged
        if outcome.job.rung == 0:
            self._sampler.observe(outcome.observation())
        return [outcome.job.trial]

    def exhausted_reason(self, limits: Limits) -> str:
        if limits.is_timed:
            return "no larger fit is possible in the time left"
        return "no larger fit is possible"

    def _is_sampling(self, limits: Limits) -> bool:
        """Say whether the search on the sample has trials and time left."""
        most = TIMED_SAMPLE_TRIALS if limits.is_timed else UNTIMED_SAMPLE_TRIALS
        return len(self._on_rung(0)) < most and self._seconds_until(SAMPLE_SHARE, limits) > 0

    def _seconds_until(self, share: float, limits: Limits) -> float:
        """Return the time until that share is spent, of what the encoding left of stop.seconds."""
        if not limits.is_timed:
            return math.inf
        seconds = limits.seconds - final_stage.reading_seconds(self._state, limits.seconds)
        return limits.seconds_left - (1 - share) * seconds

    def _has_unselected_results(self) -> bool:
        seen = next(reversed(self._state.work_seen_by.values()), None)
        return self._plan.blend and seen != self._state.work

    def _selection(self) -> SelectionJob:
        job_id = self._state.new_selection_id("selection-")
        return self._state.candidates.selection_job(job_id, is_final=False)

    def _new_trial(self, trial: int, limits: Limits, is_on_sample: bool) -> Step | None:
        draw = self._starts.next()
        if not draw or draw.origin != "user":
            draw = self._optional.start(limits) or draw
        draw = draw or self._sampler.draw(self._request(trial, limits))
        if not draw:
            return None
        config = without_unused(draw.config)
        if self._plan.paced and not limits.one_cpu and draw.origin != "user":
            config = configs.for_any_device(self._plan, config)
        rows = self._sample_rows if is_on_sample else self._most_rows(config, limits)
        if rows == self._sample_rows:
            return Step(trial, self._rung_budget(config, limits), config, draw.origin, rows=rows)
        budget = self._plan.search.max_budget
        return Step(trial, budget, config, draw.origin, rung=self._last_rung(limits), rows=rows)

    def _request(self, trial: int, limits: Limits) -> Request:
        best = _ranked(self._on_rung(0))[:PARENTS]
        return Request(
            trial,
            rate=RATE,
            one_cpu=limits.one_cpu,
            parents=[Parent(other.job.config) for other in best],
            running=[other.job.config for other in self._running()],
            is_timed=True,  # On a large table time matters, even with no limit on it.
            cost_exponent=COST_EXPONENT,
            seconds_left=limits.seconds_left,
            can_afford=lambda config: not self._plan.training.is_optional(config),
        )

    def _promotion(self, trial: int, limits: Limits) -> Step | None:
        """Take one of a rung's best to the next rung, if that fits in the rungs' time."""
        spare_seconds = self._seconds_until(RUNGS_SHARE, limits)
        for rung, rows in enumerate(self._rung_rows(limits)[1:], start=1):
            below = self._on_rung(rung - 1)
            ranked = _ranked(below)
            places = round(len(below) / self._plan.search.eta)
            # Above the sample, a rung waits for all its results. A lone winner gets the last fit.
            if rung > 1 and (places < 2 or len(ranked) < len(below)):
                return None
            promoted = {other.family for other in self._trials.values() if other.job.rung >= rung}
            for source in self._with_quick_member(ranked[: max(1, places)], rung):
                if source.family in promoted:
                    continue
                if self._seconds(source, rows, limits) >= spare_seconds:
                    continue
                config = self._grown(source.job, rows, RATE)
                if rows <= limits.most_rows(config) and not self._has_run(config, rows):
                    budget = self._rung_budget(config, limits)
                    return Step(trial, budget, config, "model", source.family, rung, rows=rows)
        return None

    def _with_quick_member(self, best: list[_Trial], rung: int) -> list[_Trial]:
        """Put a blend's first member second among those that leave the sample.

        It is made for many rows, and overfits few, so its place on the sample says little.
        """
        has_quick_member = self._plan.blend and self._plan.training.data.rows >= QUICK_ROWS
        if rung > 1 or not has_quick_member:
            return best
        members = [other for other in self._on_rung(0) if other.job.origin == "portfolio"]
        return [*best[:1], *_ranked(members[:1]), *best[1:]]

    def _last_fit(self, trial: int, limits: Limits) -> Step | None:
        """Train the best trial once more, and beside or after it the other members of a blend."""
        running = self._running()
        if any(other.job.rung < self._last_rung(limits) for other in running):
            return None  # One of them may be the best.
        busy = {other.family for other in running}
        most_fits = max(MOST_LAST_FITS, self._plan.members.most) if limits.is_timed else 1
        if len(busy) >= most_fits:
            return None
        ranked = _ranked([other for other in self._searched() if other.family not in busy])
        step = self._best_fit(trial, ranked[0], limits, bool(busy)) if ranked else None
        if step and not busy:
            return step
        step = self._optional_fit(trial, limits) or step
        if step or not (self._plan.blend and limits.is_timed):
            return step
        # The time that is left goes to the best family that has had no last fit.
        fitted = {other.family for other in self._on_rung(self._last_rung(limits))}
        others = [other for other in ranked if other.family not in fitted]
        if not others or len(fitted) >= most_fits:
            return None
        return self._best_fit(trial, others[0], limits, is_beside_others=True)

    def _optional_fit(self, trial: int, limits: Limits) -> Step | None:
        source = self._optional.waiting(limits)
        if not source:
            return None
        rows = self._most_rows(source.first_job.config, limits)
        if rows <= WORTH * self._sample_rows:
            return None
        config = self._grown(source.first_job, rows, RATE)
        budget, rung = self._plan.search.max_budget, self._last_rung(limits)
        return Step(trial, budget, config, "model", source.number, rung, rows=rows)

    def _best_fit(
        self, trial: int, source: _Trial, limits: Limits, is_beside_others: bool
    ) -> Step | None:
        """Give a trial as many rows as end in time. With all of them, its rate may be lower."""
        rows = most_rows = self._most_rows(source.job.config, limits)
        rate = UNTIMED_LAST_RATE
        if limits.is_timed:
            own_seconds = limits.seconds_left * (1 - self._optional.time_share(limits))
            seconds = own_seconds / costs.with_refit(self._plan)
            time_share = seconds / self._seconds(source, most_rows, limits)
            rate = self._rate_that_fills(time_share, source, most_rows)
            if time_share <= NEARLY:
                rows = costs.rows_within(time_share, most_rows)

        # Beside another last fit, it need only go beyond its own family's jobs.
        rivals = self._searched()
        if is_beside_others:
            rivals = [other for other in rivals if other.family == source.family]
        if rows < most_rows and any(rows <= WORTH * other.job.rows for other in rivals):
            return None
        config = self._grown(source.job, rows, rate)
        if self._has_run(config, rows) or not self._is_slower(config, rows, rivals):
            return None
        budget, rung = self._plan.search.max_budget, self._last_rung(limits)
        return Step(trial, budget, config, "model", source.family, rung, rows=rows)

    def _rate_that_fills(self, time_share: float, source: _Trial, rows: int) -> float:
        """Return the rate of a last fit that has so many times the time that it needs at `RATE`.

        A source that was still learning shows only the least that it needs, and a rate that is too
        low costs far more than one that is too high. If the fit ends early, a slower one follows.
        """
        is_still_learning = not source.has_converged and source.job.rows < rows
        if is_still_learning or time_share <= 1:
            return RATE
        reach = source.rounds * self._rate(source.job.config)
        within_budget = reach / self._plan.search.max_budget
        return min(RATE, max(RATE / time_share, within_budget))

    def _is_slower(self, config: Config, rows: int, rivals: list[_Trial]) -> bool:
        """Say whether a fit has a much lower rate than each rival with as many rows."""
        rates = [self._rate(other.job.config) for other in rivals if other.job.rows >= rows]
        return WORTH * self._rate(config) < min(rates, default=math.inf)

    def _grown(self, source: TrialJob, rows: int, rate: float) -> Config:
        """Return a trial's configuration for more rows. In a space of the user's, it stays."""
        if not self._plan.paced:
            return source.config
        config = configs.grown(self._plan, source.config, source.rows, rows)
        return configs.at_rate(self._plan, config, rate)

    def _has_run(self, config: Config, rows: int) -> bool:
        """Say whether a job was this one. Two families can grow into the same end of a range."""
        jobs = (trial.job for trial in self._trials.values())
        return any(job.rows == rows and job.config == config for job in jobs)

    def _seconds(self, source: _Trial, rows: int, limits: Limits) -> float:
        """Return the time that a trial would take on so many rows, at `RATE`."""
        # A job on the sample shares its worker, and a larger one has all the cores.
        more_cores = 1 if source.job.rung else limits.slots / limits.workers
        pace = Pace.of(source.seconds, self._rate(source.job.config))
        return pace.scaled(rows / source.job.rows, more_cores).seconds_at(RATE)

    def _rate(self, config: Config) -> float:
        """Return a configuration's learning rate. One that the search cannot set counts as RATE."""
        rate = configs.rate_of(config) if self._sets_rate else None
        return rate or RATE

    def _rung_budget(self, config: Config, limits: Limits) -> int:
        if limits.is_timed and self._sets_rate:
            rounds = SAMPLE_ROUNDS if self._plan.training.is_optional(config) else RUNG_ROUNDS
            return min(self._plan.search.max_budget, rounds)
        return self._plan.search.max_budget

    def _rung_rows(self, limits: Limits) -> list[int]:
        """Return each rung's rows. The step to the most rows is over half of the usual factor."""
        factor, most_rows = self._plan.search.eta**RUNG_POWER, self._most_rows({}, limits)
        rows = [self._sample_rows]
        while rows[-1] * factor**2 < 2 * most_rows:
            rows.append(round(rows[-1] * factor))
        return rows

    def _last_rung(self, limits: Limits) -> int:
        return len(self._rung_rows(limits))

    def _most_rows(self, config: Config, limits: Limits) -> int:
        in_memory = int(min(self._plan.training.data.rows, limits.most_rows(config)))
        return max(self._sample_rows, in_memory)

    def _running(self) -> list[_Trial]:
        return [trial for trial in self._trials.values() if trial.is_running]

    def _on_rung(self, rung: int) -> list[_Trial]:
        return [trial for trial in self._searched() if trial.job.rung == rung]

    def _searched(self) -> list[_Trial]:
        """Return the trials that go through the rungs."""
        is_optional = self._plan.training.is_optional
        return [trial for trial in self._trials.values() if not is_optional(trial.job.config)]


def _ranked(trials: list[_Trial]) -> list[_Trial]:
    """Return those that have a result, the best first."""
    finished = [trial for trial in trials if trial.loss < math.inf]
    return sorted(finished, key=lambda trial: trial.loss)
