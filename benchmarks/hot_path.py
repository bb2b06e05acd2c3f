"""How much of the slots' time is the booster's, and what a second slot adds."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import tables
from benchmarks.rig import Fleet
from coord.state import JobState

SAME_JOBS = {"algorithm": "random", "max_budget": 300}


def jobs_of(fleet: Fleet, study: dict[str, Any], seconds: float) -> tuple[list[JobState], float]:
    """Its jobs that were done, and the time from the first one's start to the last one's end."""
    study = {**study, "stop": {"seconds": seconds}}
    replay = fleet.detach(study)
    fleet.until(replay, lambda state: state.ended, seconds + 300)
    jobs = [job for job in replay.state.jobs.values() if job.result and job.job.kind != "final"]
    return jobs, max(job.finished for job in jobs) - min(job.started for job in jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "email movies")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--scaling-seconds", type=float, default=15, help="0 leaves that out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        fleet.redis()
        fleet.coordinator()
        fleet.ready(fleet.worker("--slots", 2, "--threads", 1))
        for table in tables.chosen(options):
            jobs, span = jobs_of(fleet, {"data": table.data}, options.seconds)
            share = sum(job.outcome.booster_seconds for job in jobs) / (2 * span)
            print(f"{table.name}: {share:.1%} of two slots' time in the booster, {len(jobs)} jobs")
            if not options.scaling_seconds:
                continue
            paces = []
            for slots in 1, 2:
                # Every job is the same work, and the second study has a signature of its own.
                space = {"lambda_l2": {"type": "float", "low": 1, "high": 1.001}}
                search = {**SAME_JOBS, "max_parallel": slots, "seed": slots}
                study = {"data": table.data, "space": space, "search": search}
                study |= {"params": {"learning_rate": 0.01}, "resources": {"cpus": 1}}
                jobs, span = jobs_of(fleet, study, options.scaling_seconds)
                paces.append(sum(job.result.rounds for job in jobs) / span)
            print(
                f"{table.name}: two slots train {paces[1] / paces[0]:.2f} times the rounds of one"
            )


if __name__ == "__main__":
    main()
