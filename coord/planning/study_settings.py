"""A study's settings: its name, limits and sources, which may change from submit to submit."""

import hashlib
from typing import Any, NamedTuple

from coord.base import environment
from coord.data.encoded_data import Dataset
from coord.errors import InputError, redacted
from coord.schema import Plan, Settings, StudyFile, TrainingPlan, specfile
from coord.schema.plan import Snapshot
from coord.schema.spec import Format, Resources, Spec, Stop

DEFAULT_SECONDS = 120.0


class Limits(NamedTuple):
    stop: Stop
    iterations: int | None


def of(study: StudyFile, plan: Plan, data: Dataset | None) -> Settings:
    """Return the settings of a study that has this plan and this data."""
    spec = study.spec
    stop, iterations = limits(spec, plan)
    runs_code = spec.trial is not None or plan.runs_code
    return Settings(
        name=spec.name,
        comment=spec.comment,
        stop=stop,
        resources=spec.resources,
        max_parallel=spec.search.max_parallel,
        iterations=iterations,
        sources=_sources(study),
        code_folder=str(study.folder) if runs_code else None,
        test_rows=_test_rows(plan, data),
        run_id=_run_id(spec, plan),
        snapshot=_metric_snapshot(study),
        format=data.format if data else Format(),
        user=environment.user(),
    )


def limits(spec: Spec, plan: Plan) -> Limits:
    """Return `stop` and `search.iterations`, with a default where the study would have no end."""
    stop, search = spec.stop, spec.search
    has_limit = stop.seconds or stop.trials or stop.patience or search.iterations
    if has_limit or _ends_by_itself(spec, plan):
        return Limits(stop, search.iterations)
    has_brackets = plan.search.algorithm in ("hyperband", "bohb")
    if has_brackets and (search.max_budget or search.min_budget):
        return Limits(stop, iterations=len(plan.search.budgets))  # Each kind of bracket once.
    return Limits(stop.model_copy(update={"seconds": DEFAULT_SECONDS}), None)


def _ends_by_itself(spec: Spec, plan: Plan) -> bool:
    if plan.search.algorithm == "none":
        return True
    if plan.search.algorithm == "grid" and spec.space is not None:
        return True
    return isinstance(plan, TrainingPlan) and plan.promotion in ("folds", "rows")


def _sources(study: StudyFile) -> dict[str, Any]:
    """Return the `data` section, with paths that mean the same anywhere and hold no password."""
    data = study.spec.data
    if not data:
        return {}

    def whole(source: str) -> str:
        path = specfile.whole(source, study.folder, study.frames)
        return redacted(path) if "://" in path else path

    sources = data.model_dump(exclude_defaults=True)
    sources["train"] = whole(data.train)
    if data.valid:
        sources["valid"] = {name: whole(source) for name, source in data.valid.items()}
    if data.test:
        sources["test"] = whole(data.test)
    return sources


def _test_rows(plan: Plan, data: Dataset | None) -> int:
    """Return the rows that several members will have to score at the end."""
    if not data or not data.test or not isinstance(plan, TrainingPlan):
        return 0
    is_predicted_by_jobs = plan.promotion == "folds"
    return data.scored_sizes["test"] if plan.members.most > 1 and not is_predicted_by_jobs else 0


def _run_id(spec: Spec, plan: Plan) -> str | None:
    if not (spec.trial and spec.trial.hpbandster):
        return None
    environment.nameserver()  # It refuses a malformed address now, and not in the coordinator.
    if spec.resources != Resources(owner=spec.resources.owner):
        raise InputError("resources: HpBandSter's workers bring their own. Remove it.")
    return spec.trial.run_id or plan.signature()


def _metric_snapshot(study: StudyFile) -> Snapshot | None:
    if not study.metric_code:
        return None
    digest = hashlib.sha256(study.metric_code.tar()).hexdigest()
    return Snapshot(commit=digest, digest=digest, folder="")
