"""The life of a job on a worker: claim, heartbeat, journal the outcome."""

import logging
import math
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from coord.backend import Attempt, Journal, Need, Order, Worker
from coord.backend.broker import Message
from coord.backend.connection import Outage, T, patiently
from coord.base import environment
from coord.errors import CoordError
from coord.schema import Amounts, ByBooster, RefitJob, RefitResult, Result, SelectionJob
from coord.schema.events import BEAT_SECONDS, FORMAT, Submitted
from coord.schema.jobs import is_of_final_stage
from coord.schema.plan import CommandPlan, Plan, Settings, TablePlan, TrainingPlan
from coord.schema.results import ModelResult
from coord.storage import StoreError, checkpoints
from workers import snapshots
from workers.assignment import Assignment, Report
from workers.engines import data
from workers.engines.checkpointing import Checkpoints
from workers.engines.processes import STDERR, STDOUT
from workers.heartbeat import Heartbeat
from workers.output import Shipper
from workers.slots.actors import LEAN, Actors
from workers.slots.allocation import TEAMS, Allocator, SlotState
from workers.slots.runners import InActor, InThread, Runner

log = logging.getLogger(__name__)

# How long a job has to obey an order before its actor is killed. A booster stops between rounds,
# and may first have to start its actors. A user's code hears no order, but a short one
# may finish, which keeps its result and its warm actor.
BOOSTER_GRACE: dict[Order, float] = {"stop": 120, "pause": 20, "lost": 5}
FUNCTION_GRACE: dict[Order, float] = {"stop": 5, "pause": 1, "lost": 1}
# A job whose attempts died this often runs alone, so that it takes no neighbour with it.
SUSPECT_CRASHES = 2
STORE_RETRY_SECONDS = 3
# About what a job trains for: so many rounds, each of which takes this long for a cell.
USUAL_ROUNDS, CELL_SECONDS = 1000, 2e-8


class Outcome(NamedTuple):
    """What became of a message. One that is `unfit` needs another worker."""

    kind: Literal["done", "failed", "late", "released", "dropped", "unfit"]
    detail: str = ""


@dataclass
class Attempts:
    journal: Journal
    worker: Worker
    allocator: Allocator
    actors: Actors
    devices: ByBooster
    code_folder: Path
    keeps_scratch: bool = False

    def __post_init__(self) -> None:
        self.draining = threading.Event()
        self.lease, self.store = environment.lease_seconds(), environment.store_url()
        self.shortest_team_job = environment.number("COORD_SHORT_JOB_SECONDS", 60)
        self._submitted = lru_cache(64)(lambda study, revision: self.journal.submitted(study))

    def handle(self, message: Message) -> Outcome:
        """Run the job that a message names."""
        if message.journal_format > FORMAT:
            log.warning("Study %s needs a newer coord. Upgrade this worker.", message.study)
            return self._decline(message)
        submitted = self._patiently(lambda: self._submitted(message.study, message.revision))
        # If its study has moved to another pool, the job was published again there.
        if not submitted or not self.worker.serves(submitted.settings):
            return Outcome("dropped")
        need = Need.of(submitted.plan, submitted.settings, message.config, message.rows)
        need = need.fitted(self.worker)
        if not need.is_allowed(self.worker) or not need.capacity(self.worker):
            return self._decline(message)
        return self._in_a_slot(message, submitted, need)

    def _in_a_slot(self, message: Message, submitted: Submitted, need: Need) -> Outcome:
        """Wait for a slot, claim the job and run it."""
        actors = need.actors if self._is_worth_a_team(message, submitted.plan, need) else 1
        spare_threads = need.spare_threads(self.worker, message.at_once)
        workload = _workload(submitted, need)
        is_alone = message.crashes >= SUSPECT_CRASHES or bool(need.memory)
        with self.allocator.acquire(
            self._taken(need, actors), workload, is_alone, self.draining.is_set, spare_threads
        ) as slot:
            if not slot:
                return self._decline(message)
            each_actor = need.on(self.worker)
            granted = slot.taken if spare_threads and slot.taken else each_actor
            cpus = actors * granted.get("CPU", 1)
            gpus = actors * each_actor.get("GPU", 0) or (slot.taken or {}).get("GPU", 0)
            attempt = self._patiently(lambda: self._claim(message, cpus, gpus))
            if not attempt:
                return Outcome("dropped")
            task = Assignment(
                study=message.study,
                plan=submitted.plan,
                job=attempt.job,
                attempt=attempt.number,
                store=self.store,
                threads=int(granted.get("CPU", 1)),
                actors=actors,
                each=each_actor,
                placement=need.placement,
                devices=self.devices,
                device=slot.device,
                memory=self.worker.memory,
                is_tight=need.share_of_memory(self.worker, is_tight=False) > 1,
            )
            log.debug("Running %s job %s, attempt %d.", message.study, message.job, attempt.number)
            if message.crashes:
                self._excuse_if_it_advanced(attempt, task)
            report = self._run(attempt, task, submitted.settings, slot, workload)
            return self._journal(attempt, report)

    def _is_worth_a_team(self, message: Message, plan: Plan, need: Need) -> bool:
        """Say whether a job gets the actors that its study asks for. They take seconds to start."""
        if need.memory or need.actors == 1:  # One machine may not hold those rows.
            return True
        if is_of_final_stage(message.job):
            return False
        is_chosen = message.actors is not None or not plan.space
        needs_other_nodes = not replace(need, actors=1).capacity(self.worker)
        seconds = need.size * min(message.budget, USUAL_ROUNDS) * CELL_SECONDS / need.actors
        return is_chosen or needs_other_nodes or seconds >= self.shortest_team_job

    def _claim(self, message: Message, cpus: float, gpus: float) -> Attempt | None:
        name, pool = self.worker.name, self.worker.pool
        return self.journal.claim(
            message.study,
            message.job,
            name,
            self.lease,
            message.crashes,
            pool=pool,
            cpus=cpus,
            gpus=gpus,
        )

    def _excuse_if_it_advanced(self, attempt: Attempt, task: Assignment) -> None:
        """Take back the loss of the last attempt's worker, if that attempt saved a checkpoint."""
        with suppress(CoordError):
            progress = Checkpoints(task).progress()
            last = replace(attempt, number=attempt.number - 1)
            if (
                progress
                and progress.model
                and checkpoints.attempt_of(progress.model) == last.number
            ):
                self.journal.excuse(last)

    def _run(
        self, attempt: Attempt, task: Assignment, settings: Settings, slot: SlotState, workload: str
    ) -> Report:
        store = data.store_at(self.store)
        folders = tuple(filter(None, [settings.code_folder, str(self.code_folder)]))
        try:
            if settings.snapshot:
                folders = snapshots.folders(settings.snapshot, store, Path.cwd())
        except CoordError as error:
            is_passing = isinstance(error, StoreError)
            return Report(error=str(error), released="store" if is_passing else None)
        printed = Path.cwd() / f"{attempt.study}-{attempt.job.id}-{attempt.number}.log"
        with self._scratch(attempt, settings) as scratch:
            task = replace(task, scratch=str(scratch), code_folders=folders, log=str(printed))
            is_process = isinstance(task.plan, CommandPlan)
            files = [scratch / STDOUT, scratch / STDERR] if is_process else [printed]
            shipper = Shipper(store, attempt.study, attempt.job.id, attempt.number, files)
            runner = InThread(task) if is_process else InActor(task, self.actors, slot, workload)
            try:
                return self._watch(attempt, runner, task.plan, settings.stop.job_seconds, shipper)
            finally:
                shipper.finish()
                printed.unlink(missing_ok=True)

    def _decline(self, message: Message) -> Outcome:
        is_open = self._patiently(lambda: self.journal.is_open(message.study, message.job))
        return Outcome("unfit" if is_open else "dropped")

    def _taken(self, need: Need, actors: int) -> Amounts:
        """Return what a job takes of this worker's own resources."""
        if need.actors > 1 and self.worker.cluster:
            # Ray places them, on any node. A job that has no room would start a team in vain.
            return {TEAMS: 1 / need.capacity(self.worker)}
        taken = {name: amount * actors for name, amount in need.on(self.worker).items()}
        gpus = self.worker.resources.get("GPU")
        if gpus:
            taken.setdefault("GPU", min(1, gpus / self.worker.slots))
            if actors > 1:  # Ray picks their devices, and does not know which ones slots use.
                taken["GPU"] = gpus
        return taken

    @contextmanager
    def _scratch(self, attempt: Attempt, settings: Settings) -> Iterator[Path]:
        is_kept = self.keeps_scratch or settings.keep_scratch
        # The working folder is the worker's own scratch, which goes even if the worker is killed.
        root = environment.home() / "scratch" if is_kept else Path.cwd() / "jobs"
        folder = root / attempt.study / f"{attempt.job.id}-{attempt.number}"
        if is_kept:  # A job that is run again after its study failed counts attempts from one.
            shutil.rmtree(folder, ignore_errors=True)
        try:
            yield folder
        finally:
            if not is_kept:
                shutil.rmtree(folder, ignore_errors=True)

    def _watch(
        self, attempt: Attempt, runner: Runner, plan: Plan, limit: float | None, shipper: Shipper
    ) -> Report:
        """Keep a job's lease and pass on its orders, until it ends. `limit` is in seconds."""
        time_up = time.monotonic() + (limit or math.inf)
        heartbeat = Heartbeat(self.journal, attempt, self.lease)
        told: Order = "run"
        kill_at = math.inf
        hears_orders = isinstance(plan, TrainingPlan | TablePlan)
        grace = BOOSTER_GRACE if hears_orders else FUNCTION_GRACE
        while not (report := runner.wait(min(BEAT_SECONDS, self.lease / 4))):
            shipper.nudge()
            now = time.monotonic()
            order = self._order(heartbeat, now > time_up)
            if order not in ("run", told):
                told = order
                runner.tell(order)
                kill_at = min(kill_at, now + grace[order])
            if now > kill_at or (now > time_up and not hears_orders):
                runner.kill()
                if told == "stop" and now > time_up:
                    return Report(error=f"It ran past stop.job_seconds ({limit:g}).")
                return Report(released="returned")
        if report.released == "crashed" and self.draining.is_set():
            return Report(released="returned")
        return report

    def _order(self, heartbeat: Heartbeat, is_late: bool) -> Order:
        attempt = heartbeat.attempt
        order = heartbeat.beat()
        if order == "lost":
            return order
        if isinstance(attempt.job, SelectionJob) or is_of_final_stage(attempt.job.id):
            return "run"
        if isinstance(attempt.job, RefitJob):  # It has no checkpoint to pause at.
            return "stop" if order == "stop" else "run"
        if self.draining.is_set():
            return "pause"
        return "stop" if is_late and order == "run" else order

    def _journal(self, attempt: Attempt, report: Report) -> Outcome:
        name = f"{attempt.study} job {attempt.job.id}, attempt {attempt.number}"
        cause = report.released
        if cause:
            log.warning("%s goes back to its queue. %s", name, report.error or "")
            self._patiently(lambda: self.journal.release(attempt, cause, report.error or ""))
            if cause == "store":
                self.draining.wait(STORE_RETRY_SECONDS)
            return Outcome("released")
        outcome = report.finished(attempt.job.id, attempt.number, self.worker.name)
        try:
            counted = self.journal.finish(attempt, outcome)
        except Outage:
            # The first try may have counted, so the checkpoint stays whatever the answer is.
            self._patiently(lambda: self.journal.finish(attempt, outcome))
            self._patiently(lambda: self.journal.excuse(attempt))
            counted = True
        if report.error:
            log.warning("%s failed: %s", name, report.error)
        result = report.result
        if counted and result:
            return Outcome("done", _in_brief(result))
        if counted:
            return Outcome("failed", str(report.error))
        if result and not isinstance(result, ModelResult) and result.model:
            with suppress(StoreError):
                data.store_at(self.store).remove(result.model)
        return Outcome("late")

    def _patiently(self, action: Callable[[], T]) -> T:
        return patiently(action, give_up=self.draining.is_set)


def _workload(submitted: Submitted, need: Need) -> str:
    """Return what a slot's actor must have loaded. Jobs with the same workload can share one."""
    if submitted.plan.runs_code:
        return f"code in {submitted.settings.snapshot or submitted.settings.code_folder}"
    return "tables" if need.is_table_job or need.actors > 1 else LEAN  # Both need pandas.


def _in_brief(result: Result) -> str:
    if isinstance(result, RefitResult):
        return f"{result.rounds} rounds"
    return f"{result.value:.6g}"
