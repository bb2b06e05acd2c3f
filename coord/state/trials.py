"""One trial: its jobs that were scored, and its refit."""

from dataclasses import dataclass, field
from statistics import fmean

from coord.schema import TrialJob, TrialResult
from coord.schema.jobs import Candidate
from coord.schema.recipes import PREFIX
from coord.schema.results import StoredModel
from coord.state.jobs import RefitState, TrialState

# A later fold does not count if time ended it before this share of the first fold's best round.
LEAST_FOLD_SHARE = 0.7
# A refit does not ship if time ended it before this share of its rounds.
LEAST_REFIT_SHARE = 0.8


@dataclass(eq=False)
class Trial:
    first_job: TrialJob
    # Its job for each fold. Where a job scores all held-out rows, the best of those is fold 0.
    folds: dict[int, TrialState] = field(default_factory=dict)
    refit: RefitState | None = None
    retrained: dict[str, StoredModel] = field(default_factory=dict)  # By the job that it replaces.
    last_selected: int = -1  # The number of the last selection that gave it a weight.

    @property
    def number(self) -> int:
        return self.first_job.trial

    @property
    def has_generated_features(self) -> bool:
        return any(name.startswith(PREFIX) for name in self.first_job.config)

    @property
    def scored(self) -> list[TrialState]:
        """Its first folds, as far as they have whole results."""
        jobs: list[TrialState] = []
        for fold in range(len(self.folds)):
            job = self.folds.get(fold)
            if not job or not job.result or self.is_cut_short(fold):
                break
            jobs.append(job)
        return jobs

    @property
    def next_fold(self) -> int:
        """The first fold that needs a job, since it has none or time cut its job short."""
        return next(filter(self.is_cut_short, range(len(self.folds))), len(self.folds))

    @property
    def results(self) -> list[TrialResult]:
        return [job.result for job in self.scored if job.result]

    @property
    def job_ids(self) -> list[str]:
        ids = [job.job.id for job in self.folds.values()]
        if self.refit:
            ids.append(self.refit.job.id)
        return ids

    @property
    def is_settled(self) -> bool:
        """Whether each of its jobs has an outcome."""
        if self.refit and not self.refit.outcome:
            return False
        return all(job.state in ("done", "failed") for job in self.folds.values())

    @property
    def has_failed(self) -> bool:
        return any(job.state == "failed" for job in self.folds.values())

    @property
    def job_seconds(self) -> float:
        """The mean time of its jobs that have results, or 0."""
        seconds = [job.seconds for job in self.folds.values() if job.result]
        return fmean(seconds) if seconds else 0

    @property
    def is_refit_refused(self) -> bool:
        return bool(self.refit and self.refit.result and self.refit.result.is_refused)

    def is_cut_short(self, fold: int) -> bool:
        """Say whether time ended that fold's job too early for it to count."""
        if not fold or fold not in self.folds:
            return False
        first, later = self.folds[0].result, self.folds[fold].result
        if not first or not later:
            return False
        return later.cut and later.rounds < LEAST_FOLD_SHARE * first.best_round

    def value(self, folds: int | None = None) -> float:
        """Return its mean score over so many of its first folds."""
        return fmean(result.value for result in self.results[:folds])

    def scored_models(self) -> list[StoredModel]:
        return [self.retrained.get(job.job.id) or stored_model(job) for job in self.scored]

    def refit_model(self) -> StoredModel | None:
        """Return its refit, if it has one that may ship."""
        if not self.refit or not self.refit.result:
            return None
        job, result = self.refit.job, self.refit.result
        is_cut_short = result.cut and result.rounds < LEAST_REFIT_SHARE * job.budget
        if is_cut_short or result.is_refused:
            return None
        return self.retrained.get(job.id) or StoredModel(
            job=job.id,
            key=result.model,
            rounds=result.rounds,
            trained_rounds=result.rounds,
            is_refit=True,
            features=result.features,
        )

    def as_candidate(
        self, with_refit: bool, is_spare: bool = False, is_drawn: bool = False
    ) -> Candidate:
        config = self.first_job.config
        refit, refit_config = None, {}
        if with_refit and self.refit:
            refit = self.refit_model()
            if self.refit.job.config != config:
                refit_config = self.refit.job.config
        return Candidate(
            trial=self.number,
            config=config,
            rows=self.first_job.rows,
            scored=self.scored_models(),
            refit=refit,
            refit_config=refit_config if refit else {},
            is_refit_refused=with_refit and self.is_refit_refused,
            is_spare=is_spare,
            is_drawn=is_drawn,
        )


def stored_model(job: TrialState) -> StoredModel:
    """Return what a job with a result has trained."""
    result = job.result
    assert result
    return StoredModel(
        job=job.job.id,
        key=result.model,
        rounds=result.best_round,
        trained_rounds=result.rounds,
        is_trimmed=result.is_trimmed or result.best_round == result.rounds,
        has_predictions=result.has_predictions,
        fold=job.job.fold,
        features=result.features,
    )
