"""A study's state in the shapes that the commands and the Python API promise."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from coord.base import environment
from coord.schema import Config, Origin, Record, TrainingPlan, events, results
from coord.schema.record import if_set
from coord.state import gains
from coord.state.fold import StudyPhase, StudyState
from coord.state.jobs import JobPhase, TrialState


@dataclass(frozen=True)
class Best:
    """A study's best trial. Read its fields as attributes or as keys: `study.best.config`.

    `value` and `metrics` are those of the study's model, and the trial is its heaviest member.
    """

    trial: int
    config: Config
    budget: int
    value: float
    metrics: results.Scores
    rounds: int  # In the model.

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


class Row(Record):
    """One job, as `coord trials` lists it."""

    trial: int | None
    config: Config
    budget: int
    state: JobPhase
    value: float | None
    worker: str | None
    attempt: int
    origin: Origin
    started: float | None
    finished: float | None
    cpu_seconds: float | None
    resumed_from: int | None
    bracket: int
    rung: int
    rounds: int | None
    best_round: int | None
    metrics: results.Scores | None
    booster_seconds: float | None
    error: str | None
    pool: str | None = if_set(None)
    fold: int | None = if_set(None)  # Where each fold is a job.
    rows: int = if_set(0)  # That it trained on, where they are the budget.


ROW_KEYS = tuple(key for key in Row.model_fields if key not in ("pool", "fold", "rows"))


class Member(Record):
    trial: int
    budget: int
    value: float
    weight: float
    config: Config
    folds: int  # That it was scored on.
    models: int  # That ship.
    is_refit: bool  # One of them has learnt from all rows.


class Ensemble(Record):
    members: list[Member]
    single: float  # The best trial's own value.
    folds: list[float | None]  # Each one's score, of those that `expected` is made of.


class Expected(results.Expected):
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


class Speed(Record):
    setting: str  # That of final.speed.
    is_student: bool  # A student ships in the members' place.
    # Against the best model that could ship: about how many times as fast the one that does is,
    # and what is expected of that other one.
    times_as_fast: float
    best_value: float


class Provenance(events.Provenance):
    git_saved: bool
    later: list[Config]  # What differed at each later submit.


class Nameserver(Record):
    host: str
    port: int
    run_id: str
    credentials: str


class Summary(Record):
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
    ensemble: Ensemble | None
    expected: Expected | None = None
    tenfold_gain: float | None = if_set(None)  # Of ten times the time, as a share of the score.
    threshold: results.Threshold | None = if_set(None)
    speed: Speed | None = if_set(None)  # Of a blend that has ended.
    latency_ms: float | None = if_set(None)
    max_latency_ms: float | None = if_set(None)
    rows: dict[str, int] = if_set({})  # Where they are the budget: in "train", and "used".
    refused_refits: list[int] = if_set([])  # The trials that ship as they were scored instead.
    baseline: float | None
    counts: dict[str, int]
    seconds: float
    owner: str = "unknown"
    priority: int = 0
    running: dict[str, int] = {}  # Its jobs, by pool.
    cpu_hours: float = 0
    gpu_hours: float = 0
    comment: str | None
    provenance: Provenance | None
    waiting: str | None = None
    nameserver: Nameserver | None = None

    def gain(self, value: float, other: float) -> float:
        """Return by how much a value of the study's metric is better than another."""
        return other - value if self.direction == "min" else value - other

    @property
    def outlook(self) -> str | None:
        """`tenfold_gain` in words."""
        if self.tenfold_gain is None:
            return None
        size = f"about {self.tenfold_gain:.1%}" if self.tenfold_gain >= 0.002 else "under 0.2%"
        return f"Ten times the time or the slots would likely improve {self.metric} by {size}."


def dumped(views: Iterable[Record]) -> list[dict[str, Any]]:
    return [view.model_dump() for view in views]


def folder(signature: str) -> Path:
    return environment.home() / "studies" / signature


def summary(state: StudyState, now: float) -> Summary:
    plan = state.plan if isinstance(state.plan, TrainingPlan) else None
    model = state.model
    members = model.members if model else []
    used = state.used(now)
    return Summary(
        study=state.signature,
        name=state.settings.name,
        state=state.phase,
        reason=state.ended.reason if state.ended else None,
        folder=str(folder(state.signature)),
        task=plan.training.task if plan else None,
        metric=state.plan.metric,
        direction=state.plan.direction,
        best=best(state),
        ensemble=_ensemble(state),
        expected=_expected(state),
        tenfold_gain=gains.of_ten_times_more(state),
        threshold=model.threshold if model else None,
        speed=_speed(state),
        latency_ms=model.latency_ms if model else None,
        max_latency_ms=plan.max_latency_ms if plan else None,
        rows=_rows_used(state),
        refused_refits=[member.trial for member in members if member.is_refit_refused],
        baseline=baseline(state),
        counts=state.counts(),
        seconds=round(state.search_seconds(now), 3),
        owner=state.settings.owner,
        priority=state.settings.resources.priority,
        running=running_by_pool(state),
        cpu_hours=round(used.cpu_seconds / 3600, 6),
        gpu_hours=round(used.gpu_seconds / 3600, 6),
        comment=state.settings.comment,
        provenance=_provenance(state),
    )


def running_by_pool(state: StudyState) -> dict[str, int]:
    return dict(Counter(job.pool or state.settings.home_pools[0] for job in state.running()))


def best(state: StudyState) -> Best | None:
    if not state.best or not state.best.result:
        return None
    job, result = state.best.job, state.best.result
    value, metrics, rounds = result.value, result.metrics, result.best_round
    model = state.model
    if model:
        heaviest = model.members[0]
        job = state.jobs[heaviest.job].job
        value, metrics, rounds = model.value, model.metrics, heaviest.parts[0].model.rounds
    return Best(job.trial, job.config, job.budget, value, metrics, rounds)


def baseline(state: StudyState) -> float | None:
    """Return the untuned booster's validation score, to set beside the model's."""
    if state.baseline and state.baseline.result:
        return float(state.baseline.result.value)
    return state.selected.untuned if state.selected else None


def members(state: StudyState) -> list[Member]:
    """Return the model's members, the heaviest first."""
    listed = []
    for member in state.model.members if state.model else []:
        job = state.jobs[member.job].job
        # A job that is for no single fold has a model for each.
        job_folds = state.training_plan.folds if job.fold is None else 1
        models = sum(1 if part.model.is_refit else job_folds for part in member.parts)
        listed.append(
            Member(
                trial=member.trial,
                budget=job.budget,
                value=member.value,
                weight=member.weight,
                config=job.config,
                folds=member.scored_jobs * job_folds,
                models=models,
                is_refit=member.is_refitted,
            )
        )
    return listed


def _ensemble(state: StudyState) -> Ensemble | None:
    """The key is null until there has been a choice of members to make."""
    model, single = state.selected, state.candidates.best()
    if not model or not single or state.training_plan.members.most == 1:
        return None
    listed = members(state)
    own_values = {member.trial: member.value for member in listed}
    value = own_values.get(single.number, single.value())
    return Ensemble(members=listed, single=value, folds=model.folds)


def _expected(state: StudyState) -> Expected | None:
    expected = state.selected.expected if state.selected else None
    if not expected:
        return None
    keys = expected.model_dump()
    if expected.untuned is None:  # Nothing chose the defaults, so their score needs no correction.
        keys["untuned"] = baseline(state)
    return Expected(**keys, apart=state.training_plan.training.data.apart)


def _speed(state: StudyState) -> Speed | None:
    model = state.selected
    if not model or not model.choice or not model.front:
        return None
    best = model.front[-1]
    return Speed(
        setting=state.training_plan.speed,
        is_student=model.student is not None,
        times_as_fast=round(best.microseconds / model.choice.microseconds, 1),
        best_value=best.value,
    )


def _rows_used(state: StudyState) -> dict[str, int]:
    if not state.best or not state.best.job.rows:
        return {}
    used = max(trial.first_job.rows for trial in state.member_trials())
    counts = {"train": state.training_plan.training.data.rows, "used": used}
    most = max(job.job.rows for job in state.search_jobs() if job.result)
    if most > used:
        counts["tried"] = most
    return counts


def _provenance(state: StudyState) -> Provenance | None:
    if not state.provenance:
        return None
    first, *later = (provenance.model_dump() for provenance in state.provenance)
    changes = [{key: new[key] for key in new if new[key] != first[key]} for new in later]
    snapshot = state.settings.snapshot
    return Provenance(**first, git_saved=bool(snapshot and snapshot.is_commit), later=changes)


def rows(state: StudyState) -> list[Row]:
    return [row(job) for job in state.search_jobs()]


def row(state: TrialState) -> Row:
    job, result, outcome = state.job, state.result, state.outcome
    return Row(
        pool=state.pool,
        trial=job.trial,
        config=job.config,
        budget=job.budget,
        origin=job.origin,
        bracket=job.bracket,
        rung=job.rung,
        fold=job.fold,
        rows=job.rows,
        state=state.state,
        worker=state.worker,
        attempt=state.attempt,
        started=state.started,
        finished=state.finished,
        value=result.value if result else None,
        rounds=result.rounds if result else None,
        best_round=result.best_round if result else None,
        metrics=result.metrics if result else None,
        cpu_seconds=outcome.cpu_seconds if outcome else None,
        booster_seconds=outcome.booster_seconds if outcome else None,
        resumed_from=outcome.resumed_from if outcome else None,
        error=outcome.error if outcome else None,
    )
