"""Train a member again on all rows. Its budget is its rounds."""

import time

from coord import boosters
from coord.boosters import Fitted
from coord.portable.ensemble import Member
from coord.schema import RefitJob, RefitResult, TrainingPlan
from coord.storage import checkpoints
from workers.assignment import Assignment, Orders, Released, Report
from workers.engines import data, distributed, gpus, inputs, predictions, refit_check


def execute(task: Assignment[TrainingPlan, RefitJob], orders: Orders) -> Report:
    job = task.job
    inputs.load(task)
    began = time.perf_counter()
    given = inputs.for_refit(task)
    name, params = boosters.for_job(given.task.plan.training, job.config, gpus.usable(task))
    seed = boosters.job_seed(task.plan.search.seed, job.trial, 0, None)

    def train(trainer: distributed.Trainer, is_again: bool) -> tuple[Fitted, int]:
        fit = trainer.start(name, params, None, seed)
        rounds = 0
        while rounds < job.budget and fit.step():
            rounds += 1
            if orders.order == "lost":
                raise Released("returned")
            if orders.order == "stop":
                break
        return fit.fitted, rounds

    (fitted, rounds), actors_seconds = distributed.trained(given.share, name, orders, train)
    booster_seconds = time.perf_counter() - began

    rounds = max(1, rounds)
    content = fitted.save(rounds)
    key = checkpoints.model(task.study, job.id, task.attempt, rounds, content)
    data.store_at(task.store).write(key, content)
    refit = Member(name, 1, fitted, rounds, given.expansion)
    predictions.write(task, key, predictions.of_other_sets(task, refit))
    result = RefitResult(
        model=key,
        rounds=rounds,
        features=given.features,
        cut=orders.order == "stop",
        is_refused=refit_check.is_refused(task, refit),
    )
    return Report(result, booster_seconds=booster_seconds, cpu_seconds=actors_seconds)
