"""A study's trials, and which of them may still become members of its model."""

from coord.schema import Origin, Plan, SelectionJob, TrainingPlan
from coord.schema.jobs import Candidate
from coord.schema.plan import MemberRules
from coord.state.jobs import RefitState, SelectionState, TrialState
from coord.state.trials import Trial

# Without a shortlist, this many trials stay that had a weight once. They are the latest.
MOST_FORMER_MEMBERS = 16
# The more trials there are to choose from, the more the heaviest owe to luck. So a blend may have
# one member more for so many drawn trials.
DRAWS_PER_MEMBER, MOST_EXTRA_MEMBERS = 10, 3

Rank = tuple[int, float]  # Lower is better.


class Candidates:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        training = plan if isinstance(plan, TrainingPlan) else None
        self._rules = training.members if training else MemberRules()
        self._first_rung = training.first_rung if training else 1
        self._training = training.training if training else None
        self._has_refits = bool(training and training.refits)
        self._only_refits_ship = bool(training and training.refit)
        self.trials: dict[int, Trial] = {}
        self.live: dict[int, Trial] = {}  # Those whose models are kept.
        self.untuned: Trial | None = None  # The booster's defaults, where each fold is a job.
        self._ranks: dict[int, tuple[float, ...]] = {}  # Of each trial that has a result.
        self._selections = 0
        # The blend from before any draw. Its members stay, since the draws' gain is measured by it.
        self._undrawn_members: list[Trial] = []
        # For each half of the validation set, both halves' losses of the job that is best on it.
        self._half_winners: dict[int, list[float]] = {}

    def add(self, job: TrialState) -> None:
        """Take note of a job that was queued."""
        number, fold = job.job.trial, job.job.fold
        trial = self.trials.setdefault(number, Trial(job.job))
        if not self._rules.shortlist:
            self.live[number] = trial
        if fold is not None and not job.job.config:
            self.untuned = trial
        earlier = trial.folds.get(fold or 0)
        if not earlier or not earlier.result or trial.is_cut_short(fold or 0):
            trial.folds[fold or 0] = job

    def add_refit(self, refit: RefitState) -> None:
        self.trials[refit.job.trial].refit = refit

    def finish(self, job: TrialState) -> None:
        """Take note of a job's outcome."""
        trial, fold = self.trials[job.job.trial], job.job.fold or 0
        if not job.result:
            return
        earlier = trial.folds[fold]
        if earlier is not job and self._beats(job, earlier):
            trial.folds[fold] = job
            trial.refit = None  # It had the earlier job's rounds.
        self.live[trial.number] = trial
        if trial.scored:
            self._ranks[trial.number] = self.trial_rank(trial)
        self._note_halves(job.result.halves)
        if self._rules.shortlist:
            self._drop_outranked(self._rules.shortlist)

    def select(self, selection: SelectionState) -> None:
        """Take note of a selection's result."""
        assert selection.result
        self._selections += 1
        for member in selection.result.members:
            self.trials[member.trial].last_selected = self._selections
        retrained = {model.job: model for model in selection.result.retrained}
        for trial in self.live.values():
            trial.retrained |= {job: retrained[job] for job in trial.job_ids if job in retrained}
        if not any(candidate.is_drawn for candidate in selection.job.candidates):
            self._undrawn_members = [self.trials[one.trial] for one in selection.result.members]
        if not self._rules.shortlist:
            self._drop_unused(selection.job)

    def rank(self, job: TrialState) -> Rank:
        """A booster's model is as good as its score. A function's cheap score is an estimate."""
        assert job.result
        budget = 0 if isinstance(self._plan, TrainingPlan) else job.job.budget
        return -budget, self._plan.loss(job.result.value)

    def trial_rank(self, trial: Trial) -> tuple[float, ...]:
        """Compare trials over the folds that all get. Of two equal ones, the earlier is better."""
        first = trial.scored[0]
        folds = min(self._first_rung, len(trial.scored))
        loss = self._plan.loss(trial.value(folds))
        return -folds, self.rank(first)[0], loss, first.finished or 0

    def ranked(self) -> list[Trial]:
        """Return the live trials that have a result, the best first."""
        numbers = [number for number in self.live if number in self._ranks]
        return [self.live[number] for number in sorted(numbers, key=self._ranks.__getitem__)]

    def best(self) -> Trial | None:
        """Return the best trial that a booster could train without coord, or else the best."""
        ranked = self.ranked()
        best_of_all = ranked[0] if ranked else None
        return next((trial for trial in ranked if self._is_plain(trial)), best_of_all)

    def keep_threshold(self, origin: Origin) -> float | None:
        """Return the loss that a job at the top budget must beat to get on the shortlist."""
        ranked, length = self.ranked(), self._rules.shortlist
        if not length or len(ranked) < length or self._is_always_kept(origin):
            return None
        last = ranked[length - 1].scored[0]
        is_comparable = isinstance(self._plan, TrainingPlan)
        if is_comparable or last.job.budget == self._plan.search.max_budget:
            return self.rank(last)[1]
        return None

    def offered(self, is_final: bool) -> list[Candidate]:
        """Return the trials that a selection may choose from: those with enough folds."""
        if self._rules.shortlist:
            trials = self.ranked()
        else:
            trials = [trial for trial in self.live.values() if trial.scored]
        if is_final and self._only_refits_ship:
            # A trial whose refit was refused ships the models that were scored.
            refitted = [trial for trial in trials if trial.refit_model() or trial.is_refit_refused]
            trials = refitted or trials
        most_folds = max((len(trial.scored) for trial in trials), default=0)
        enough = min(self._first_rung, most_folds)
        judged = [trial for trial in trials if len(trial.scored) >= enough]
        needed = self._rules.most if self._rules.shortlist else len(judged)
        return [
            trial.as_candidate(
                self._has_refits, is_spare=place >= needed, is_drawn=self._is_drawn(trial)
            )
            for place, trial in enumerate(judged)
        ]

    def selection_job(self, job_id: str, is_final: bool) -> SelectionJob:
        untuned = None
        if self.untuned and self.untuned.scored:
            untuned = self.untuned.as_candidate(with_refit=False)
        draws = sum(map(self._is_drawn, self.trials.values()))
        return SelectionJob(
            id=job_id,
            kind="final" if is_final else "selection",
            candidates=self.offered(is_final),
            untuned=untuned,
            optimism=self._optimism(),
            extra_members=min(MOST_EXTRA_MEMBERS, draws // DRAWS_PER_MEMBER),
        )

    def _is_drawn(self, trial: Trial) -> bool:
        """With a shortlist, no selection guides the draws, and `_optimism` allows for them."""
        return trial.first_job.origin == "model" and not self._rules.shortlist

    def _is_plain(self, trial: Trial) -> bool:
        is_optional = self._training and self._training.is_optional(trial.first_job.config)
        return not trial.has_generated_features and not is_optional

    def _is_always_kept(self, origin: Origin) -> bool:
        """The best models are much alike. Starting configurations add some that err differently."""
        return self._rules.most > 1 and origin == "portfolio"

    def _beats(self, job: TrialState, earlier: TrialState) -> bool:
        return not earlier.result or self.rank(job) < self.rank(earlier)

    def _drop_outranked(self, length: int) -> None:
        for trial in self.ranked()[length:]:
            if not self._is_always_kept(trial.first_job.origin):
                del self.live[trial.number]

    def _drop_unused(self, selection: SelectionJob) -> None:
        """Drop each trial that the selection saw as it is now, and that no recent one has used."""
        selected = [trial for trial in self.live.values() if trial.last_selected >= 0]
        selected.sort(key=lambda trial: -trial.last_selected)
        kept = {*selected[:MOST_FORMER_MEMBERS], *self._undrawn_members, self.untuned, self.best()}
        for offered in selection.candidates:
            trial = self.live.get(offered.trial)
            if not trial or trial in kept or not trial.is_settled:
                continue
            has_enough_folds = len(offered.scored) >= self._first_rung
            is_unchanged = len(offered.scored) == len(trial.scored)
            if has_enough_folds and is_unchanged:
                del self.live[trial.number]

    def _note_halves(self, values: list[float]) -> None:
        losses = [self._plan.loss(value) for value in values]
        for half, loss in enumerate(losses):
            if half not in self._half_winners or loss < self._half_winners[half][half]:
                self._half_winners[half] = losses

    def _optimism(self) -> float:
        """Return how much worse than the best job each half's winner does on the other half."""
        best = self.best()
        halves = best.results[0].halves if best else []
        if not halves:
            return 0
        unseen = sum(losses[1 - half] for half, losses in self._half_winners.items())
        seen = sum(self._plan.loss(value) for value in halves)
        return max(0, unseen - seen) / 2
