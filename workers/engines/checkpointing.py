"""A booster job's checkpoints: which it starts from, and which are kept."""

import json
import time
from collections.abc import Callable

import numpy as np

from coord.base import environment
from coord.schema import Result, require_format
from coord.state import shortlist
from coord.storage import Damaged, NotStored, checkpoints, matrices
from workers.assignment import TrainingTask
from workers.engines import data

PROGRESS_FORMAT = 1


class Checkpoints:
    def __init__(self, task: TrainingTask) -> None:
        self._task, self._store = task, data.store_at(task.store)
        self._progress = checkpoints.progress(task.study, task.job.id)
        self._last: str | None = None
        self.interval = environment.number("COORD_CHECKPOINT_SECONDS", 20)
        self.due = time.monotonic() + self.interval

    def at_most_every(self, seconds: float) -> None:
        self.interval = min(self.interval, seconds)
        self.due = time.monotonic() + self.interval

    def newest(self) -> tuple[Result, bytes, int] | None:
        """An earlier attempt's, or else the rung below's, with the job's `resumed_from`."""
        parent = self._task.job.parent
        candidates = [(parent.result, parent.budget)] if parent else []
        if self._task.attempt > 1 and (progress := self.progress()):
            candidates.insert(0, (progress, progress.rounds))
        found = ((one, content, at) for one, at in candidates if (content := self.read(one)))
        return next(found, None)

    def read(self, result: Result) -> bytes | None:
        try:
            return self._store.read(result.model) if result.model else None
        except Damaged:
            print(f"The checkpoint {result.model} is damaged, and is not used.", flush=True)
        except NotStored:
            pass
        return None

    def progress(self) -> Result | None:
        try:
            raw = json.loads(self._store.read(self._progress))
        except (NotStored, ValueError):
            return None
        require_format(raw["format"], PROGRESS_FORMAT, "A checkpoint")
        return Result.model_validate(raw["result"])

    def write(self, result: Result, content: bytes) -> None:
        """For the next attempt, if this one does not finish."""
        result = self._saved(result, content)
        progress = {"format": PROGRESS_FORMAT, "result": result.model_dump()}
        self._store.write(self._progress, json.dumps(progress).encode())
        if self._last and self._last != result.model:
            self._store.remove(self._last)
        self._last, self.due = result.model, time.monotonic() + self.interval

    def keep(
        self, result: Result, content: Callable[[int | None], bytes], predictions: np.ndarray
    ) -> Result:
        """Store the model only if the trial may go on, or the study may end with it.

        `content` gives the model's first rounds, or all of them for None.
        """
        job, plan = self._task.job, self._task.plan
        loss = plan.loss(result.value)
        may_go_on = not result.converged and job.budget < plan.search.max_budget and not job.rows
        may_go_on &= job.pruning_threshold is None or loss < job.pruning_threshold
        is_good = job.keep_threshold is None or loss < job.keep_threshold
        if job.kind == "search" and (may_go_on or is_good or shortlist.is_always_kept(plan, job)):
            result = self._saved(result, content(None if may_go_on else result.best_round))
            if plan.ensemble > 1 and len(predictions):
                key = checkpoints.predictions(str(result.model))
                self._store.write(key, matrices.predictions_file(predictions))
            return result
        for key in (self._progress, self._last) if self._last else ():
            self._store.remove(key)
        return result.model_copy(update={"model": None})

    def _saved(self, result: Result, content: bytes) -> Result:
        task = self._task
        key = checkpoints.model(task.study, task.job.id, task.attempt, result.rounds, content)
        self._store.write(key, content)
        return result.model_copy(update={"model": key})
