"""Choose the study's model, cut it to its best round or train it again, and score the test set."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from coord import boosters
from coord.blending import expectation
from coord.boosters import Fit, Fitted, folds
from coord.errors import CoordError
from coord.metrics import scoring
from coord.metrics.scoring import Scorer
from coord.schema.events import Member
from coord.storage import Matrix, NotStored, checkpoints, matrices
from coord.storage.parts import Batches
from workers import teams
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import data, distributed, ensemble, finishing, refit_check
from workers.engines.fits import Share


def execute(task: TrainingTask, orders: Orders) -> Report:
    plan, parent, store = task.plan, task.job.parent, data.store_at(task.store)
    assert parent and parent.result.model
    best, config = parent.result, task.job.config
    (name, digest), *others = plan.training.data.valid
    alone = Member(job="", booster=plan.training.choose(config)[0], result=best, config=config)
    loaded: dict[str, Fitted] = {}

    def fitted(member: Member) -> Fitted:
        if member.job not in loaded:
            loaded[member.job] = boosters.load(member.booster, contents[member.job], task.threads)
        return loaded[member.job]

    weights, scores, validation = {"": 1.0}, dict(best.metrics), data.matrix(store, digest)
    wanted = task.job.members or [alone]
    contents = dict(_whole(task, wanted))
    rebuilt = [member for member in wanted[: plan.ensemble] if member.job not in contents]
    for member in rebuilt:
        contents[member.job] = _trained(task, member, orders, False).save(member.result.best_round)
    offered = [member for member in task.job.members if member.job in contents]
    if offered:
        weights, predictions = _chosen(task, offered, rebuilt, validation, fitted)
    else:
        predictions = folds.predict(fitted(alone), validation, best.best_round)
    threshold = scoring.threshold_for(plan, validation, predictions)
    is_new = bool(offered or rebuilt) or threshold is not None
    if is_new:
        scores[name] = Scorer(plan, validation, task.code_folders, threshold).all(predictions)
    value = plan.loss(plan.loss(scores[name][plan.metric]) + task.job.optimism)
    score = scoring.pooled(plan, task.code_folders, threshold)
    value -= expectation.threshold_gain(plan, validation.labels(), predictions, score)
    members = [member for member in offered or [alone] if member.job in weights]
    refits = _refits(task, members, orders, fitted) if plan.refit else {}
    loaded |= refits
    # The validation set keeps the score that it had before the refit saw it.
    again = others if refits or is_new else []
    sizes = {}
    for other, digest in again + ([("test", test)] if (test := plan.training.data.test) else []):
        rounds = {m.job: None if refits else m.result.best_round for m in members}
        labels, predicted = [], []
        for rows in _batches(task, other, digest):
            each = (weights[m.job] * folds.predict(fitted(m), rows, rounds[m.job]) for m in members)
            labels.append(rows.labels())
            predicted.append(np.asarray(sum(each)))
        scorer = Scorer(plan, matrices.stacked(labels), task.code_folders, threshold)
        scores[other] = scorer.all(np.concatenate(predicted))
        sizes[other] = sum(map(len, predicted))
    expected = expectation.expected(
        plan, validation.labels(), predictions, score, value, test_rows=sizes.get("test", 0)
    )
    keys = {}
    # An ensemble that was not trained again names its members, whose checkpoints stay.
    for member in (one for one in members if refits or not offered or one in rebuilt):
        if not refits and member.result.best_round == member.result.rounds:
            content = contents[member.job]  # There is nothing to cut.
        else:
            content = fitted(member).save(member.result.best_round)
        where = task.study, task.job.id, task.attempt, member.result.best_round
        keys[member.job] = checkpoints.model(*where, content)
        store.write(keys[member.job], content)
    changes: dict[str, object] = {
        "value": scores[name][plan.metric],
        "metrics": scores,
        "model": keys.pop("", None),
    }
    changes |= {"expected": expected, "threshold": threshold}
    changes |= {"rebuilt": [member.job for member in rebuilt]}
    changes |= {"refit_refused": plan.refit and not refits}
    changes |= finishing.extras(task, validation, predictions, threshold)
    changes |= {"weights": weights, "refits": keys} if offered else {}
    return Report(best.model_copy(update=changes))


def _refits(
    task: TrainingTask, members: list[Member], orders: Orders, fitted: Callable[[Member], Fitted]
) -> dict[str, Fitted]:
    """Train the members again on all rows. Return none if one disagrees with what was scored."""
    found = {}
    for member in members:
        refit, scored = _trained(task, member, orders, True), fitted(member)
        each = scored.members if isinstance(scored, folds.Folded) else [scored]
        rounds = member.result.best_round
        models = [refit_check.Checked(one, rounds) for one in each]
        if refit_check.is_refused(task, refit_check.Checked(refit, None), models):
            return {}
        found[member.job] = refit
    return found


def _batches(task: TrainingTask, name: str, digest: str) -> Iterable[Matrix]:
    """All of a large test set is scored, and not only its sample."""
    rows = data.matrix(store := data.store_at(task.store), digest)
    parts = task.plan.training.data.parts
    return Batches.of(store, parts.folder, [name], 1, rows) if parts and name == "test" else [rows]


def _whole(task: TrainingTask, members: list[Member]) -> Iterator[tuple[str, bytes]]:
    """By job. One may be damaged, or gone because the search was for a smaller ensemble."""
    for member in members:
        try:
            yield member.job, data.store_at(task.store).read(str(member.result.model))
        except NotStored as error:
            print(f"The model of job {member.job or 'best'} is not used. {error}", flush=True)


def _chosen(
    task: TrainingTask,
    offered: list[Member],
    rebuilt: list[Member],
    validation: Matrix,
    fitted: Callable[[Member], Fitted],
) -> tuple[dict[str, float], np.ndarray]:
    """The ensemble's weights, and its predictions for the validation set."""

    def kept(member: Member) -> np.ndarray:
        key = checkpoints.predictions(str(member.result.model))
        # There are none if several actors trained it, or if it gained nothing after resuming.
        with suppress(NotStored):
            if member not in rebuilt:
                return matrices.read_predictions(
                    data.store_at(task.store).read(key), len(validation.y)
                )
        return folds.predict(fitted(member), validation, member.result.best_round)

    scorer = Scorer(plan := scoring.guide(task.plan), validation, task.code_folders)
    predictions = {member.job: kept(member) for member in offered}
    weights = ensemble.select(predictions, lambda p: plan.loss(scorer.value(p)), plan.ensemble)
    return weights, np.asarray(sum(w * predictions[job] for job, w in weights.items()))


def _trained(task: TrainingTask, member: Member, orders: Orders, is_refit: bool) -> Fitted:
    """For as many rounds as were best, and with another seed.

    A refit has the validation set too. Any other takes the place of a lost model.
    """
    name, params = boosters.for_job(task.plan.training, member.config, task.devices)
    with ExitStack() as stack:
        rows: Any = Share(task, is_refit)
        if task.actors > 1:
            rows = distributed.Shared(stack.enter_context(teams.placed(task, name, orders)), rows)
        fit: Fit = rows.start(name, params, None, boosters.refit_seed(task.plan.search.seed))
        for _ in range(member.result.best_round):
            if orders.order == "lost":
                raise CoordError("Another attempt has this job.")
            if not fit.step():
                break
        return fit.fitted
