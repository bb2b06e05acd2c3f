from collections import Counter
from typing import TYPE_CHECKING

import click

from coord.cli.arguments import json_option
from coord.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from coord.backend import Worker
    from coord.slurm.queue import Job

HEADINGS = ["worker", "pool", "busy", "threads", "resources", "runs"]


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the workers that are alive, and those that wait in Slurm's queue."""
    from coord.backend import Replay
    from coord.local.link import Link
    from coord.slurm import queue

    with Link() as link:
        workers = link.roster.workers()
        states = [Replay(study).catch_up(link.journal) for study in link.journal.active()]
    busy_slots = Counter(job.worker for state in states for job in state.running())
    slurm_jobs = queue.waiting([worker.name for worker in workers])

    if as_json:
        ready = [
            {**worker.model_dump(), "busy": busy_slots[worker.name], "state": "ready"}
            for worker in workers
        ]
        waiting = [{**job.model_dump(), "name": job.worker_name} for job in slurm_jobs]
        print_json(ready + waiting)
    elif workers or slurm_jobs:
        rows = [_worker_row(worker, busy_slots[worker.name]) for worker in workers]
        rows += [_slurm_row(job) for job in slurm_jobs]
        print_table(HEADINGS, rows)
    else:
        say("No worker is running. Start one with `coord up` or `coord worker`.")


def _worker_row(worker: "Worker", busy_slots: int) -> list[object]:
    from coord.backend import fleet

    runs: list[str] = [
        f"{name} (GPU)" if name in worker.on_gpu else name for name in worker.boosters
    ]
    if worker.allow_code:
        runs.append("code")
    busy = f"{busy_slots}/{worker.slots}"
    resources = fleet.describe(worker.resources)
    return [worker.name, worker.pool, busy, worker.threads, resources, ", ".join(runs)]


def _slurm_row(job: "Job") -> list[object]:
    state = job.state
    if job.reason not in ("", "None"):
        state += f" ({job.reason})"
    return [job.worker_name, job.pool, state, None, None, None]
