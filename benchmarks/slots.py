"""What more slots buy: default studies with the real scheduler and engines, on a virtual clock.

A job runs at once, and takes its CPU time on that clock. One that trains takes `--slowness` times
that, as on a larger table, so that a few minutes of one core can stand in for a fleet.
"""

import argparse
import json
import math
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import coord
from benchmarks import tables
from benchmarks.rehearsal import GAP_SECONDS, START, Deadline
from coord.client import resolve
from coord.outputs import folder as study_folder
from coord.schema import Job, Result, SelectionJob
from coord.schema.jobs import is_of_final_stage
from coord.state import gains
from coord.storage import Store
from coordinator.search import costs, stopping
from tests.support.virtual import Simulation
from workers import engines
from workers.assignment import Assignment
from workers.engines import inputs


def run(table: tables.Table, slots: int, seconds: float, slowness: float, seed: int) -> Any:
    data = {key: table.data[key] for key in ("train", "label", "split")}
    keys = {"data": data, "task": table.task, "stop": {"seconds": seconds}}
    resolved = resolve(keys | {"search": {"seed": seed}})
    plan = resolved.plan

    def train(job: Job) -> tuple[float, Result | None]:
        factor = 1 if isinstance(job, SelectionJob) else slowness
        seconds_left = stopping.seconds_left(state, simulation.now)
        if is_of_final_stage(job.id):
            seconds_left = math.inf
        if slots > 1:  # A job seldom gets the slot that has ranked its fold's features before.
            inputs.rankings.cache_clear()
        task = Assignment(plan.signature(), plan, job, 1, folder)
        began = time.process_time()
        result = engines.choose(task)(task, Deadline(seconds_left / factor)).result
        return factor * (time.process_time() - began) + GAP_SECONDS, result

    first_guess = mock.patch.object(costs, "SECONDS_PER_SIZE", slowness * costs.SECONDS_PER_SIZE)
    with tempfile.TemporaryDirectory() as folder, first_guess:
        resolved.upload(Store(folder))
        simulation = Simulation(slots, train)
        simulation.now = START
        state = simulation.submit(plan, resolved.settings).state
        simulation.run()
        history = simulation.journals[plan.signature()]
        with mock.patch.dict("os.environ", COORD_HOME=folder):
            written = study_folder.write(state, Store(folder), 0, history)
        test_loss = coord.load_study(written).evaluate(table.data["test"])["value"]
    took = simulation.now - START
    return {
        "test loss": test_loss,
        "expected": state.model.expected.value,
        "tenfold gain": gains.of_ten_times_more(state),
        "trials": state.trials,
        "took": round(took, 1),
        "busy": round(simulation.busy_seconds / (slots * took), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "design")
    parser.add_argument("--fleets", nargs="+", default=["1x2700", "64x60"], help="SLOTSxSECONDS")
    parser.add_argument("--slowness", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("build/slots.jsonl"))
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.touch()
    done = [json.loads(line)["run"] for line in options.out.read_text().splitlines()]
    for table in tables.chosen(options):
        for fleet in options.fleets:
            name = f"{table.name} {fleet} slowness {options.slowness:g} seed {options.seed}"
            if name in done:
                continue
            slots, seconds = map(int, fleet.split("x"))
            figures = run(table, slots, seconds, options.slowness, options.seed)
            with options.out.open("a") as file:
                print(json.dumps({"run": name, **figures}), file=file)
    print(options.out.read_text(), end="")


if __name__ == "__main__":
    main()
