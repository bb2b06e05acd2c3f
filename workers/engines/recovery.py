"""Train a candidate's model again, where one of its files is damaged or was not kept."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from coord import boosters
from coord.schema import RefitJob, RefitResult, TrialJob, TrialResult
from coord.schema.jobs import Candidate
from coord.schema.results import StoredModel
from coord.storage import NotStored, checkpoints
from workers.assignment import Orders, Released, TrainingTask
from workers.engines import data, predictions, refit, train


@dataclass
class Recovery:
    task: TrainingTask
    orders: Orders
    retrained: list[StoredModel] = field(default_factory=list)

    def with_predictions(self, candidate: Candidate) -> Candidate | None:
        """Return the candidate with what a selection reads of it. None if it is left out."""

        def check(model: StoredModel) -> None:
            predictions.held_out(self.task, candidate.config, model)

        return self._mended(candidate, [model.job for model in candidate.scored], check)

    def with_files(self, candidate: Candidate, jobs: Collection[str]) -> Candidate | None:
        """Return the candidate with all files of those jobs' models. None if it is left out."""
        return self._mended(candidate, jobs, lambda model: predictions.check(self.task, model))

    def _mended(
        self, candidate: Candidate, jobs: Collection[str], check: Callable[[StoredModel], None]
    ) -> Candidate | None:
        for model in candidate.models:
            problem = _problem(model, check) if model.job in jobs else None
            if not problem:
                continue
            is_second_time = any(other.job == model.job for other in self.retrained)
            if candidate.is_spare or is_second_time:
                print(f"Trial {candidate.trial} is left out. {problem}", flush=True)
                return None
            print(f"Trial {candidate.trial} is trained again. {problem}", flush=True)
            self.retrained.append(self._train_again(candidate, model))
            candidate = _with_model(candidate, self.retrained[-1])
        return candidate

    def _train_again(self, candidate: Candidate, model: StoredModel) -> StoredModel:
        """Run its job from the start. One that had not resumed writes the same files again."""
        task = self.task
        data.store_at(task.store).remove(checkpoints.progress(task.study, model.job))
        job = _job_of(candidate, model)
        attempt = checkpoints.attempt_of(model.key) if model.key else 1
        again = replace(task, job=job, attempt=attempt, actors=1)
        engine = refit.execute if model.is_refit else train.execute
        result = engine(again, self.orders).result
        if not isinstance(result, TrialResult | RefitResult):
            raise Released("returned")
        rounds, is_trimmed = result.rounds, True
        if isinstance(result, TrialResult):
            rounds, is_trimmed = result.best_round, result.is_trimmed
        return StoredModel(
            job=model.job,
            key=result.model,
            rounds=rounds,
            trained_rounds=result.rounds,
            is_trimmed=is_trimmed or rounds == result.rounds,
            fold=model.fold,
            is_refit=model.is_refit,
            features=result.features,
            seed=boosters.job_seed(task.plan.search.seed, candidate.trial, 0, model.fold),
        )


def _problem(model: StoredModel, check: Callable[[StoredModel], None]) -> str | None:
    if not model.key:
        return "The search did not keep its model."
    try:
        check(model)
    except NotStored as error:
        return str(error)
    return None


def _job_of(candidate: Candidate, model: StoredModel) -> TrialJob | RefitJob:
    if model.is_refit:
        return RefitJob(
            id=model.job,
            trial=candidate.trial,
            config=candidate.refit_config or candidate.config,
            budget=model.trained_rounds,
            rows=candidate.rows,
        )
    return TrialJob(
        id=model.job,
        trial=candidate.trial,
        config=candidate.config,
        budget=model.trained_rounds,
        rows=candidate.rows,
        fold=model.fold,
    )


def _with_model(candidate: Candidate, new: StoredModel) -> Candidate:
    if new.is_refit:
        return candidate.model_copy(update={"refit": new})
    scored = [new if model.job == new.job else model for model in candidate.scored]
    return candidate.model_copy(update={"scored": scored})
