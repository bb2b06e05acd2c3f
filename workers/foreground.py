"""`coord run` starts this to train one job on its terminal, with no queue.

Its argument is a file that holds the assignment. It writes the outcomes in that file's place.
"""

import os
import pdb
import sys
import time
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from coord.base import environment, logs
from coord.errors import CoordError
from coord.local import reaper
from coord.local.children import adopt_orphans, kill_descendants
from coord.schema import Job, events
from coord.schema.foreground import Order
from coord.schema.jobs import FINAL
from coord.schema.plan import FunctionPlan, TrainingPlan
from coord.state import StudyState, refits
from workers import cluster, devices, engines, snapshots
from workers.assignment import Assignment, Orders
from workers.engines import data


def _assignment(order: Order, scratch: Path) -> Assignment:
    resources, cores = order.settings.resources, environment.usable_cores()
    folders: tuple[str, ...] = tuple(filter(None, [order.settings.code_folder]))
    if snapshot := order.settings.snapshot:
        folders = snapshots.folders(snapshot, data.store_at(environment.store_url()), scratch)
    boosters = order.plan.training.boosters if isinstance(order.plan, TrainingPlan) else {}
    threads = resources.cpus or (max(1, cores // resources.actors) if boosters else 1)
    task = Assignment(
        study=order.plan.signature(),
        plan=order.plan,
        job=order.job,
        attempt=1,
        store=order.store,
        threads=threads,
        actors=resources.actors,
        each={"CPU": threads},
        placement="pack",
        code_folders=folders,
        scratch=str(scratch / "job"),
        in_foreground=True,
        debugger=order.debugger,
    )
    gpus = devices.find(resources.actors) if resources.gpus else []
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        on_gpu = devices.agree([devices.probe()]) if boosters else {}
        if not boosters.keys() <= on_gpu.keys():
            raise CoordError("This booster does not run on the GPU here. Set resources.gpus=0.")
        task = replace(task, device=gpus[0], devices=on_gpu, each=task.each | {"GPU": 1})
    if task.actors > 1:
        os.chdir(scratch)  # Ray puts this folder on its actors' import path.
        cluster.start(scratch, {"CPU": threads * task.actors, "GPU": len(gpus)}, None)
    return task


def _train(task: Assignment) -> events.History:
    began, cpu = time.time(), time.process_time()
    if task.debugger and not isinstance(task.plan, FunctionPlan) and task.job.kind == "search":
        report = pdb.runcall(engines.choose(task), task, Orders())
        if report is None:
            raise KeyboardInterrupt
    else:
        report = engines.attempt(task, Orders())
    job = task.job.id
    seconds = report.cpu_seconds + time.process_time() - cpu
    outcome = replace(report, cpu_seconds=seconds).finished(job, 1, "foreground")
    started = events.Started(job=job, attempt=1, worker="foreground")
    return [(began, events.Queued(job=task.job)), (began, started), (time.time(), outcome)]


def main(file: Path) -> None:
    order = Order.model_validate_json(file.read_bytes())
    task = _assignment(order, file.parent)
    state, history = StudyState(task.study), events.History()
    state.apply(time.time(), events.Submitted(plan=order.plan, settings=order.settings))

    def run(job: Job, actors: int = 1) -> bool:
        """Run a job, and say whether it succeeded."""
        for at, event in _train(replace(task, job=job, actors=actors)):
            state.apply(at, event)
            history.append((at, event))
        return state.jobs[job.id].result is not None

    if run(order.job, task.actors) and isinstance(order.plan, TrainingPlan):
        [trial] = state.member_trials()
        if not order.plan.refit or run(refits.final_job(order.plan, trial)):
            run(state.candidates.selection_job(FINAL + order.job.id, is_final=True))
    file.write_bytes(TypeAdapter(events.History).dump_json(history))


if __name__ == "__main__":
    logs.configure()
    adopt_orphans()
    reaper.start()
    status = 0
    try:
        main(Path(sys.argv[1]))
    except KeyboardInterrupt:
        status = 130
    except CoordError as error:
        print(error, file=sys.stderr)
        status = error.exit_status
    finally:
        kill_descendants()
    sys.stdout.flush()
    os._exit(status)  # Ray's exit handlers would wait for the processes that were just killed.
