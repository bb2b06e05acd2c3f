"""Choose the model's members and weigh them. The final job then makes the model ready to ship."""

from coord.schema import ModelResult, SelectionJob, TrainingPlan
from coord.schema.jobs import Candidate
from coord.storage import Damaged
from workers.assignment import Assignment, Orders, Report
from workers.engines import finishing, speeds
from workers.engines.recovery import Recovery
from workers.engines.weighing import Weighing

SelectionTask = Assignment[TrainingPlan, SelectionJob]


class _Mended(Exception):
    """Some candidate's model was trained again, or the candidate was left out."""

    def __init__(self, candidates: list[Candidate]) -> None:
        self.candidates = candidates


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

    def check_files(jobs: set[str]) -> None:
        mended = [recovery.with_files(candidate, jobs) for candidate in candidates]
        if mended != candidates:
            raise _Mended([candidate for candidate in mended if candidate])

    try:
        whole = _weighing(task, candidates)
        if task.plan.blend:
            return speeds.chosen(whole, untuned, check_files)
        check_files(whole.shipped_jobs())
        return finishing.finished(whole, untuned)
    except _Mended as mended:
        return _final(task, mended.candidates, untuned, recovery)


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
