"""A trial's checkpoints: which one a job starts from, and which are kept."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from coord.base import environment
from coord.schema import TrialResult, require_format
from coord.storage import Damaged, NotStored, checkpoints
from workers.assignment import ScoredTask
from workers.engines import data

PROGRESS_FORMAT = 1
# A job checkpoints at least this often if it has several actors, since any one of their machines
# may fail it, or if it has been interrupted twice.
FRAIL_JOB_SECONDS = 3


@dataclass(frozen=True)
class Checkpoint:
    result: TrialResult
    content: bytes
    resumed_from: int  # What a job that starts from it reports: its budget, or its rounds so far.


class Checkpoints:
    def __init__(self, task: ScoredTask) -> None:
        self._task, self._store = task, data.store_at(task.store)
        self._progress_key = checkpoints.progress(task.study, task.job.id)
        self._last_key: str | None = None
        self.interval = environment.number("COORD_CHECKPOINT_SECONDS", 20)
        if task.actors > 1 or task.attempt > 2:
            self.interval = min(self.interval, FRAIL_JOB_SECONDS)
        self.due = time.monotonic() + self.interval

    def newest(self, is_again: bool) -> Checkpoint | None:
        """Return an earlier try's checkpoint, or else that of the rung below."""
        progress = self.progress() if is_again or self._task.attempt > 1 else None
        if progress:
            checkpoint = self._read(progress, progress.rounds)
            if checkpoint:
                return checkpoint
        parent = self._task.job.parent
        return self._read(parent.result, parent.budget) if parent else None

    def progress(self) -> TrialResult | None:
        """Return what an earlier attempt had reached."""
        try:
            stored = json.loads(self._store.read(self._progress_key))
        except (NotStored, ValueError):
            return None
        require_format(stored["format"], PROGRESS_FORMAT, "A checkpoint")
        return TrialResult.model_validate(stored["result"])

    def write(self, result: TrialResult, content: bytes) -> None:
        """Store a checkpoint for the next attempt, in case this one does not finish."""
        result = self._saved(result, content)
        progress = {"format": PROGRESS_FORMAT, "result": result.model_dump()}
        self._store.write(self._progress_key, json.dumps(progress).encode())
        if self._last_key and self._last_key != result.model:
            self._store.remove(self._last_key)
        self._last_key = result.model
        self.due = time.monotonic() + self.interval

    def keep(self, result: TrialResult, content: Callable[[int | None], bytes]) -> TrialResult:
        """Store the finished job's model, if its trial may go on or the model may ship.

        `content` gives the model's first rounds, or all of them for None.
        """
        if self._may_go_on(result):
            return self._saved(result, content(None))
        if self.may_ship(result):
            trimmed = result.model_copy(update={"is_trimmed": True})
            return self._saved(trimmed, content(result.best_round))
        if self._last_key:
            self._store.remove(self._progress_key)
            self._store.remove(self._last_key)
        return result

    def may_ship(self, result: TrialResult) -> bool:
        job = self._task.job
        return job.kind == "search" and self._is_below(result, job.keep_threshold)

    def _may_go_on(self, result: TrialResult) -> bool:
        job = self._task.job
        # A trial that gets more rows starts again.
        has_higher_rung = job.budget < self._task.plan.search.max_budget and not job.rows
        is_promising = not result.converged and self._is_below(result, job.pruning_threshold)
        return job.kind == "search" and has_higher_rung and is_promising

    def _is_below(self, result: TrialResult, threshold: float | None) -> bool:
        return threshold is None or self._task.plan.loss(result.value) < threshold

    def _read(self, result: TrialResult, resumed_from: int) -> Checkpoint | None:
        if not result.model:
            return None
        try:
            return Checkpoint(result, self._store.read(result.model), resumed_from)
        except Damaged:
            print(f"The checkpoint {result.model} is damaged, and is not used.", flush=True)
        except NotStored:
            pass
        return None

    def _saved(self, result: TrialResult, content: bytes) -> TrialResult:
        task = self._task
        key = checkpoints.model(task.study, task.job.id, task.attempt, result.rounds, content)
        self._store.write(key, content)
        return result.model_copy(update={"model": key})
