"""The trials of a blend: each one's folds, and which trials may still join it."""

from dataclasses import dataclass, field
from statistics import fmean

from coord.schema import BlendPlan, Config, Job, Result
from coord.schema.events import Blend, Candidate
from coord.schema.recipes import Wanted
from coord.state.jobs import JobState

MOST_KEPT = 16  # Of the trials that have had a weight, the latest.
# A last fold that time ended before this share of the first's rounds is left out, and likewise a
# refit before this share of its own.
CUT_SHORT, REFIT_CUT_SHORT = 0.7, 0.8


@dataclass(eq=False)
class Bag:
    first: Job
    folds: dict[int, JobState] = field(default_factory=dict)
    refit: JobState | None = None
    weighed: int = -1  # The last blend that gave it a weight.

    def __post_init__(self) -> None:
        self.trial, self.is_plain = self.first.trial or 0, not Wanted.of(self.first.config)

    @property
    def done(self) -> list[JobState]:
        """Its first folds, as far as they have results."""
        found: list[JobState] = []
        while (job := self.folds.get(len(found))) and job.result:
            found.append(job)
        first, last = (found[0].result, found[-1].result) if found[1:] else (None, None)
        is_short = first and last and last.cut and last.rounds < CUT_SHORT * first.best_round
        return found[:-1] if is_short else found

    @property
    def results(self) -> list[Result]:
        return [job.result for job in self.done if job.result]

    @property
    def jobs(self) -> list[JobState]:
        return [*self.folds.values(), *filter(None, [self.refit])]

    @property
    def has_failed(self) -> bool:
        return any(job.state == "failed" for job in self.folds.values())

    @property
    def fold_seconds(self) -> float:
        return fmean([job.seconds for job in self.folds.values() if job.result] or [0])

    @property
    def is_refit_refused(self) -> bool:
        return bool(self.refit and self.refit.result and self.refit.result.refit_refused)

    def value(self, folds: int | None = None) -> float:
        return fmean(job.result.value for job in self.done[:folds] if job.result)

    def candidate(self) -> Candidate:
        results = self.results
        refit: Config = {}
        job = self.refit
        if job and job.result and _may_ship(job.job, job.result):
            own = job.result
            slower = job.job.config if job.job.config != self.first.config else {}
            refit = {"refit": own.model, "refit_rounds": own.rounds, "refit_config": slower}
        return Candidate(
            trial=self.trial,
            config=self.first.config,
            row_seconds=results[0].row_seconds if results else 0,
            folds=[str(result.model) for result in results],
            rounds=round(fmean([result.best_round for result in results] or [0])),
            **refit,
        )


def _may_ship(refit: Job, result: Result) -> bool:
    is_cut_short = result.cut and result.rounds < REFIT_CUT_SHORT * refit.budget
    return not (is_cut_short or result.refit_refused)


@dataclass(frozen=True)
class Member:
    bag: Bag
    weight: float
    folds: int  # That it was weighed on.
    jobs: list[JobState]  # Whose models it averages.
    shares: list[float]  # Of its weight, for each of those.


class Bags:
    def __init__(self, plan: BlendPlan) -> None:
        self._plan = plan
        self.live: dict[int, Bag] = {}
        self.retired: list[Bag] = []
        self.untuned: Bag | None = None
        self.blends: list[JobState] = []  # Those that gave a result, in order.
        self.results = 0
        self._trials: set[int] = set()

    @property
    def blend(self) -> Blend | None:
        return result.blend if self.blends and (result := self.blends[-1].result) else None

    def add(self, job: JobState) -> None:
        if (trial := job.job.trial) is None:
            return
        if trial not in self._trials:
            self._trials.add(trial)
            self.live[trial] = Bag(job.job)
            self.untuned = self.untuned if job.job.config else self.live[trial]
        if (bag := self.live.get(trial)) and job.job.kind == "refit":
            bag.refit = job
        elif bag:
            bag.folds[job.job.fold or 0] = job

    def finish(self, job: JobState) -> None:
        if not job.result or not job.result.blend:
            self.results += job.job.trial is not None
            return
        self.blends.append(job)
        for trial in job.result.blend.weights:
            self.live[trial].weighed = len(self.blends)
        ranked = sorted(self.live.values(), key=lambda bag: -bag.weighed)
        kept = [bag for bag in ranked[:MOST_KEPT] if bag.weighed >= 0]
        kept += filter(None, [self.untuned, self.best()])
        for offered in job.job.candidates:
            bag = self.live[offered.trial]
            is_settled = all(one.state in ("done", "failed") for one in bag.jobs)
            is_judged = len(offered.folds) >= self._plan.first_rung
            is_judged &= ((now := bag.candidate()).folds, now.refit) == (
                offered.folds,
                offered.refit,
            )
            if is_settled and is_judged and bag not in kept and bag.weighed < len(self.blends):
                self.retired.append(self.live.pop(bag.trial))

    def best(self) -> Bag | None:
        """The best trial that a booster could train without coord, over the folds that all get."""
        rung = self._plan.first_rung

        def rank(bag: Bag) -> tuple[bool, int, float]:
            return not bag.is_plain, -min(rung, len(bag.done)), self._plan.loss(bag.value(rung))

        return min((bag for bag in self.live.values() if bag.done), key=rank, default=None)

    def candidates(self, is_final: bool) -> list[Candidate]:
        """Those with enough folds to be judged. In the end, with `refit`, those that had one.

        A trial whose refit was refused stays, and ships the models that were scored.
        """
        found = [bag.candidate() for bag in self.live.values()]
        if is_final and self._plan.refit:
            refitted = [one for one in found if one.refit or self.live[one.trial].is_refit_refused]
            found = refitted or found
        fewest = min(self._plan.first_rung, max((len(one.folds) for one in found), default=0))
        return [one for one in found if len(one.folds) >= max(1, fewest)]

    def job(self, name: str, is_final: bool) -> Job:
        untuned = self.untuned.candidate() if self.untuned and self.untuned.done else None
        return Job(
            id=name,
            kind="final" if is_final else "blend",
            budget=self._plan.search.max_budget,
            candidates=self.candidates(is_final),
            untuned=untuned,
        )

    def members(self) -> list[Member]:
        """Those of the last blend, as they were then."""
        if not (blend := self.blend):
            return []
        offered, found = {one.trial: one for one in self.blends[-1].job.candidates}, []
        for trial, weight in blend.weights.items():
            bag, one = self.live[trial], offered[trial]
            folds = [bag.folds[fold] for fold in blend.shipped.get(trial, range(len(one.folds)))]
            refits = [bag.refit] if bag.refit and one.refit else []
            folds = folds if folds or refits else [bag.folds[0]]  # A reused search has lost it.
            shares = self._plan.shares(len(folds), bool(refits))
            jobs = [*refits, *folds][: len(shares)]
            found.append(Member(bag, weight, len(one.folds), jobs, shares))
        return found
