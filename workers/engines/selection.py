"""Choose the model's members and weigh them. The final job then makes the model ready to ship."""

from coord.schema import ModelResult, SelectionJob, TrainingPlan
from coord.schema.jobs import Candidate
from coord.storage import Damaged
from workers.assignment import Assignment, Orders, Report
from workers.engines import finishing, latency
from workers.engines.recovery import Recovery
from workers.engines.weighing import Weighing

SelectionTask = Assignment[TrainingPlan, SelectionJob]


def execute(task: SelectionTask, orders: Orders) -> Report:
    job, recovery = task.job, Recovery(task, orders)
    mended = [recovery.with_predictions(candidate) for candidate in job.candidates]
    candidates = [candidate for candidate in mended if candidate]
    untuned = _untuned(job, candidates, recovery)
    if job.is_final:
        result = _final(task, candidates, untuned, recovery)
    else:
        result = _weighing(task, candidates).result(untuned)
    return Report(result.model_copy(update={"retrained": recovery.retrained}))


def _final(
    task: SelectionTask, candidates: list[Candidate], untuned: Candidate | None, recovery: Recovery
) -> ModelResult:
    """Select again whenever a model that would ship had to be trained again."""
    whole = _weighing(task, candidates)
    front = latency.front(whole)
    latency_ms = None
    for weighing in latency.choices(whole, front):
        mended = _with_shipped_files(candidates, weighing, recovery)
        if mended != candidates:
            return _final(task, mended, untuned, recovery)
        if not task.plan.max_latency_ms:
            break
        latency_ms = latency.timed(weighing)
        if latency_ms <= latency.HEADROOM * task.plan.max_latency_ms:
            break
    result = finishing.finished(weighing, untuned)
    return result.model_copy(update={"front": front, "latency_ms": latency_ms})


def _weighing(task: SelectionTask, candidates: list[Candidate]) -> Weighing:
    if not candidates:
        raise Damaged("The files of every trial are damaged. Submit the study with --replace.")
    return Weighing(task, candidates)


def _untuned(
    job: SelectionJob, candidates: list[Candidate], recovery: Recovery
) -> Candidate | None:
    if not job.untuned:
        return None
    for candidate in candidates:
        if candidate.trial == job.untuned.trial:
            return candidate
    return recovery.with_predictions(job.untuned)


def _with_shipped_files(
    candidates: list[Candidate], weighing: Weighing, recovery: Recovery
) -> list[Candidate]:
    shipped = {part.model.job for parts in weighing.parts.values() for part in parts}
    mended = [recovery.with_files(candidate, shipped) for candidate in candidates]
    return [candidate for candidate in mended if candidate]
