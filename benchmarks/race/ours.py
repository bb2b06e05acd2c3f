"""coord, with only `data` given: on a warm stack, from a cold start, or with an ensemble."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import coord
from benchmarks.race.heat import Heat
from coord import boosters, client
from coord.base import environment
from coord.client import resolve
from coord.schema.events import Result
from coord.storage.store import Store
from tests.support.rig import COORD

# stop.seconds counts only the search. These are taken off it, so that it ends by the deadline.
STOPPING_SECONDS = 1
COLD_START_SECONDS = 7
MEMBERS = 8


def race(heat: Heat) -> None:
    os.environ["COORD_KEEP_CHECKPOINTS"] = "1"
    # Like the peers, it sees the test set only off the clock, unless its own ending is timed.
    data = {k: v for k, v in heat.data.items() if k != "test" or heat.tuner == "ensemble"}
    spec = {"data": data, "task": heat.task, "search": {"seed": heat.seed}}
    if heat.tuner == "cold":
        seconds = heat.seconds - COLD_START_SECONDS - STOPPING_SECONDS
        Path("study.json").write_text(json.dumps({**spec, "stop": {"seconds": seconds}}))
        heat.start()
        subprocess.run([COORD, "submit", "study.json"], check=True)
        _collect(heat, coord.load_study("study.json"))
        return
    subprocess.run([COORD, "up"], check=True)
    heat.start()
    if heat.tuner == "ensemble":
        spec |= {"stop": {"seconds": heat.seconds}, "final": {"ensemble": MEMBERS}}
        _ensemble(heat, coord.submit(spec).wait())
    else:
        resolved = resolve(spec)
        left = {"seconds": heat.deadline - time.time() - STOPPING_SECONDS}
        stop = resolved.settings.stop.model_copy(update=left)
        resolved = replace(resolved, settings=resolved.settings.model_copy(update={"stop": stop}))
        _collect(heat, client.start(resolved).wait())
    subprocess.run([COORD, "down"], check=True)


def _tester(heat: Heat) -> Callable[[Result], float]:
    """Gives the test loss of any job's model."""
    dataset = resolve({"data": heat.data, "task": heat.task, "search": {"seed": heat.seed}}).dataset
    assert dataset and dataset.test
    rows, store = dataset.test, Store(environment.store_url())

    def test(result: Result) -> float:
        fitted = boosters.module("lightgbm").load(store.read(str(result.model)))
        return heat.loss(rows.y, fitted.predict(rows.x, result.best_round))

    return test


def _collect(heat: Heat, study: coord.Study) -> None:
    state, test = study.snapshot(), _tester(heat)
    jobs = sorted((job for job in state.search_jobs() if job.result), key=lambda job: job.finished)
    for job in jobs:
        if job.finished <= heat.deadline:
            heat.offer(job.result.value, partial(test, job.result), job.finished)
    first = min(job.started for job in jobs)
    busy = sum(job.outcome.booster_seconds for job in jobs) / (jobs[-1].finished - first)
    heat.notes |= {"trials": state.trials, "failed": len(state.failures)}
    heat.notes |= {"first_start": first - heat.began, "booster_share": busy / heat.cores}


def _ensemble(heat: Heat, study: coord.Study) -> None:
    heat.notes["ended"] = time.time() - heat.began
    info, model, file = study.info(), study.model(), heat.data["test"]
    heat.notes["members"] = len(info["ensemble"]["members"])
    heat.notes["single"] = _tester(heat)(study.snapshot().best.result)
    predictions = model.predict(file) if heat.task == "regression" else model.predict_proba(file)
    loss = heat.loss(heat.read("test")[1][1], predictions)
    heat.offer(info["best"]["value"], lambda: loss)
