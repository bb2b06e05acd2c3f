"""A study's state in the shapes that the commands and the Python API promise."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from coord.base import environment
from coord.schema import Config, Record, TrainingPlan, events
from coord.schema.record import if_set
from coord.state.bags import Bags
from coord.state.fold import StudyPhase, StudyState
from coord.state.jobs import JobPhase, JobState


class View(Record):
    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


@dataclass(frozen=True)
class Best:
    """A study's best trial. Read its fields as attributes or as keys: `study.best.config`.

    `value` and `metrics` are those of the study's model. If that is a blend or an ensemble, the
    trial is its heaviest member.
    """

    trial: int
    config: Config
    budget: int
    value: float
    metrics: dict[str, dict[str, float]]  # By set, then by metric.
    rounds: int  # In the model.

    __getitem__ = View.__getitem__


class Row(View):
    """One job, as `coord trials` lists it."""

    trial: int | None
    config: Config
    budget: int
    state: JobPhase
    value: float | None
    worker: str | None
    attempt: int
    origin: events.Origin
    started: float | None
    finished: float | None
    cpu_seconds: float | None
    resumed_from: int | None
    bracket: int
    rung: int
    rounds: int | None
    best_round: int | None
    metrics: dict[str, dict[str, float]] | None
    booster_seconds: float | None
    error: str | None
    fold: int | None = if_set(None)  # Only a blend's jobs have one.
    rows: int = if_set(0)  # That it trained on, where they are the budget.


class Member(View):
    trial: int
    budget: int
    value: float
    weight: float


class Ensemble(View):
    members: list[Member]
    single: float  # The best trial's own value.


class BlendMember(Member):
    config: Config
    folds: int
    models: int  # That are shipped.
    is_refit: bool


class Blend(Ensemble):
    members: list[BlendMember]  # type: ignore[assignment]
    folds: list[float | None]  # Each one's score, of those that `expected` is made of.


class Expected(View, events.Expected):
    apart: Literal["times", "groups"] | None = if_set(None)  # Later rows, or new groups.

    @property
    def about(self) -> str:
        """The rows that it is for, in words."""
        if self.apart == "times":
            return "later rows"
        return "new groups" if self.apart == "groups" else "new rows"

    @property
    def coverage(self) -> str:
        """What its interval holds, in words."""
        return f"90% of test sets of {self.rows:,} rows" if self.rows else "90%"


class Provenance(View, events.Provenance):
    git_saved: bool
    later: list[Config]  # What differed at each later submit.


class Nameserver(View):
    host: str
    port: int
    run_id: str
    credentials: str


class Summary(View):
    """What `coord info` shows. Only a client that has Redis knows the last two."""

    study: str
    name: str | None
    state: StudyPhase
    reason: str | None
    folder: str
    task: str | None
    metric: str
    direction: str
    best: Best | None
    ensemble: Blend | Ensemble | None
    expected: Expected | None = None
    threshold: events.Threshold | None = if_set(None)
    latency_ms: float | None = if_set(None)
    max_latency_ms: float | None = if_set(None)
    rows: dict[str, int] = if_set({})  # Of a large table: in "train", and that the model "used".
    refused_refits: list[int] = if_set([])  # The trials that ship as they were scored instead.
    baseline: float | None
    counts: dict[str, int]
    seconds: float
    comment: str | None
    provenance: Provenance | None
    waiting: str | None = None
    nameserver: Nameserver | None = None


ROW_KEYS = tuple(key for key in Row.model_fields if key not in ("fold", "rows"))


def dumped(views: Iterable[View]) -> list[dict[str, Any]]:
    return [view.model_dump() for view in views]


def folder(signature: str) -> Path:
    return environment.home() / "studies" / signature


def best(state: StudyState) -> Best | None:
    if not state.best or not state.shipped or not state.shipped.result:
        return None
    scored = state.shipped.result
    leader, model = _leader(state, state.best)
    assert model.result
    job, rounds = leader.job, model.result.best_round
    return Best(job.trial or 0, job.config, job.budget, scored.value, scored.metrics, rounds)


def _leader(state: StudyState, alone: JobState) -> tuple[JobState, JobState]:
    """Return the search job of the model's heaviest trial, and that trial's first shipped job."""
    if state.bags and state.bags.blend:
        heaviest = max(state.bags.members(), key=lambda member: member.weight)
        return heaviest.bag.folds[0], heaviest.jobs[0]
    job, _ = max(members(state), key=lambda member: member[1], default=(alone, 1))
    return job, job


def members(state: StudyState) -> list[tuple[JobState, float]]:
    """The jobs in the study's ensemble with their weights, once it has one."""
    weights = state.final.result.weights if state.final and state.final.result else {}
    return [(state.jobs[job], weight) for job, weight in weights.items()]


def _blend(bags: Bags) -> Blend | None:
    if not bags.blend or not (single := bags.best()):
        return None
    listed = []
    for member in bags.members():
        bag, is_refit = member.bag, member.jobs[0].job.kind == "refit"
        about: Config = {"trial": bag.trial, "budget": bag.first.budget, "config": bag.first.config}
        about |= {"value": bag.value(member.folds), "weight": member.weight, "folds": member.folds}
        listed.append(BlendMember(**about, models=len(member.jobs), is_refit=is_refit))
    return Blend(members=listed, single=single.value(), folds=bags.blend.folds)


def baseline(state: StudyState) -> float | None:
    """The untuned booster's validation score."""
    if state.bags:
        return state.bags.blend.untuned if state.bags.blend else None
    return state.baseline.result.value if state.baseline and state.baseline.result else None


def _ensemble(state: StudyState) -> Ensemble | None:
    if state.bags:
        return _blend(state.bags)
    listed = [Member(**vars(row(job)), weight=weight) for job, weight in members(state)]
    single = state.best and state.best.result
    return Ensemble(members=listed, single=single.value) if listed and single else None


def _expected(state: StudyState) -> Expected | None:
    result = state.shipped.result if state.shipped else None
    if not result or not result.expected:
        return None
    found = dict(vars(result.expected))
    if not state.bags:  # Nothing chose the defaults, so their score needs no correction.
        found["untuned"] = baseline(state)
    return Expected(**found, apart=state.training_plan.training.data.apart)


def summary(state: StudyState, now: float) -> Summary:
    return Summary(
        study=state.signature,
        name=state.settings.name,
        state=state.phase,
        reason=state.ended.reason if state.ended else None,
        folder=str(folder(state.signature)),
        task=state.plan.training.task if isinstance(state.plan, TrainingPlan) else None,
        metric=state.plan.metric,
        direction=state.plan.direction,
        best=best(state),
        ensemble=_ensemble(state),
        expected=_expected(state),
        threshold=shipped.threshold
        if (shipped := state.shipped and state.shipped.result)
        else None,
        latency_ms=shipped.latency_ms if shipped else None,
        max_latency_ms=state.plan.max_latency_ms if isinstance(state.plan, TrainingPlan) else None,
        rows=_rows_used(state),
        refused_refits=refused_refits(state),
        baseline=baseline(state),
        counts=state.counts(),
        seconds=round(state.search_seconds(now), 3),
        comment=state.settings.comment,
        provenance=_provenance(state) if state.provenance else None,
    )


def refused_refits(state: StudyState) -> list[int]:
    """Return the model's trials whose refits did not ship, for disagreeing with their scores."""
    if state.bags:
        return [one.bag.trial for one in state.bags.members() if one.bag.is_refit_refused]
    final = state.final.result if state.final else None
    if not (state.best and final and final.refit_refused):
        return []
    jobs = [job for job, _ in members(state)] or [state.best]
    return [job.job.trial or 0 for job in jobs]


def is_refitted(state: StudyState) -> bool:
    """Say whether the final job trained the study's one model, or its ensemble, on all rows."""
    final = state.final.result if state.final else None
    return bool(final and state.training_plan.refit and not final.refit_refused)


def _rows_used(state: StudyState) -> dict[str, int]:
    if not (state.best and isinstance(plan := state.plan, TrainingPlan) and plan.grows):
        return {}
    used, most = state.best.job.rows, max(one.job.rows for one in state.jobs.values() if one.result)
    return {"train": plan.training.data.rows, "used": used} | (
        {"tried": most} if most > used else {}
    )


def _provenance(state: StudyState) -> Provenance:
    first, *later = (one.model_dump() for one in state.provenance)
    changes = [{key: value for key, value in one.items() if value != first[key]} for one in later]
    saved = state.settings.snapshot
    return Provenance(**first, git_saved=bool(saved and saved.is_commit), later=changes)


def rows(state: StudyState) -> list[Row]:
    return [row(job) for job in state.search_jobs()]


def row(state: JobState) -> Row:
    cells: Config = dict.fromkeys(ROW_KEYS)
    for part in filter(None, (state.result, state.outcome, state.job, state)):
        cells |= vars(part)
    return Row(**cells)
