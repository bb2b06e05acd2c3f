"""The model that final.speed and final.max_latency_ms ask for."""

from collections.abc import Callable, Iterator

from coord.blending import speed, timing
from coord.schema import ModelResult, TrainingPlan
from coord.schema.jobs import Candidate
from workers.engines import finishing, predictions, student
from workers.engines.front import Front, Point
from workers.engines.weighing import Weighing

HEADROOM = 0.8  # Of final.max_latency_ms, the share that a model may take when it is timed.
WORTH_TIMING = 2  # A model is timed if its estimate is under this many times that limit.
READING_MS, FEATURE_MS = 0.03, 0.0005  # To encode a dict, and to give the answer.
TIMED_ROWS = 30


def chosen(
    whole: Weighing, untuned: Candidate | None, check_files: Callable[[set[str]], None]
) -> ModelResult:
    """Return the model as it ships. `check_files` is given the jobs whose models it will read."""
    plan, front = whole.plan, Front(whole, untuned)
    described: dict[str, object] = {"front": front.curve()}
    for point in _choices(front):
        weighing = _weighing_of(whole, point)
        check_files(weighing.shipped_jobs())
        if not plan.max_latency_ms:
            break
        described["latency_ms"] = latency_ms = _latency_ms(weighing)
        if latency_ms <= HEADROOM * plan.max_latency_ms:
            break

    if plan.speed == "fast" and point and student.is_possible(whole):
        rival = weighing if _is_fast(plan, point) else None
        if not rival or not front.loses_little(point):
            trials = [whole.candidates[trial] for trial in {*whole.parts, *weighing.parts}]
            check_files({model.job for trial in trials for model in trial.models})
            judged = student.judged_if_better(whole, rival)
            if judged:
                result = finishing.finished(whole, untuned, student.errors_ratio(judged))
                result = result.model_copy(update={"front": described["front"]})
                return student.in_place_of(result, whole, judged)
    described["choice"] = point.option if point else None
    return finishing.finished(weighing, untuned).model_copy(update=described)


def _choices(front: Front) -> Iterator[Point | None]:
    """Yield the model to ship, and then ever faster ones in case it is timed as too slow.

    None stands for the whole blend.
    """
    plan = front.whole.plan
    wanted = None if plan.speed == "best" else front.balanced()
    points = front.unbeaten()
    if wanted:
        faster = (one for one in points if one.option.microseconds < wanted.option.microseconds)
        points = [*faster, wanted]
    allowed = points
    if plan.speed == "fast":
        allowed = [point for point in allowed if _is_fast(plan, point)]
    if plan.max_latency_ms:
        limit = WORTH_TIMING * plan.max_latency_ms
        allowed = [point for point in allowed if point.option.ms <= limit]
    if not points or (not wanted and len(allowed) == len(points)):
        yield None
    yield from reversed(allowed or points[:1])


def _is_fast(plan: TrainingPlan, point: Point) -> bool:
    """Say whether a model is no slower than CatBoost's defaults would be."""
    return 1000 * point.option.microseconds <= speed.of_catboost(plan.training.data)


def _weighing_of(whole: Weighing, point: Point | None) -> Weighing:
    if not point or point.option.models == whole.model_counts:
        return whole
    candidates = [whole.candidates[trial] for trial in point.option.models]
    part = Weighing(whole.task, candidates, point.option.models)
    part.estimate = point.estimate  # Its own would not allow for the choice among all trials.
    return part


def _latency_ms(weighing: Weighing) -> float:
    """Return the milliseconds that the model takes for one row, as it would ship."""
    ensemble = predictions.ensemble(weighing.task, weighing.shipped(), weighing.fitted.calibration)
    seconds = timing.row_seconds(ensemble.predict, weighing.validation, TIMED_ROWS)
    return READING_MS + FEATURE_MS * weighing.plan.training.data.features + 1000 * seconds
