"""A long run of random faults on a real fleet, and the time to recover from a killed worker."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.support import trials
from tests.support.chaos import DISK_MB, run
from tests.support.machines import small_disk
from tests.support.rig import Fleet


def seconds_to_recover(folder: Path) -> float:
    """Return the time from killing a worker to its job's start on another, by the default lease."""
    with Fleet(folder) as fleet:
        trials.install(folder)
        fleet.redis()
        fleet.coordinator()
        started = [fleet.worker("--slots", 1, "--allow-code") for _ in range(2)]
        workers = {fleet.ready(worker): worker for worker in started}
        study = fleet.detach(trials.study("random", {"trials": 1}, seconds=600))
        [job] = fleet.until(study, lambda state: state.running())
        workers[job.worker].kill()
        killed = time.time()
        fleet.until(study, lambda _: job.attempt == 2)
        return job.started - killed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=210)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="A new folder in which to leave the logs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with small_disk(Path(folder, "disk"), DISK_MB) as disk:
            books = run(options.keep or Path(folder), options.faults, options.seed, disk)
        recovery = seconds_to_recover(Path(folder, "recovery"))
    print(f"A killed worker's job runs elsewhere after {recovery:.1f} s (target 15)")
    print(f"{books.faults.total()} faults: {dict(books.faults)}")
    print(f"{books.given_up} jobs failed because the faults hit them too often")
    print(f"Damaged files: {dict(books.damaged)}")
    print(f"{books.jobs} jobs, {books.retried} of them finished by a later attempt")
    print(
        f"{books.lost} results lost, {books.doubled} counted twice, "
        f"{books.stuck} stuck studies, {books.orphans} orphans, {books.died} slots that died"
    )
    sys.exit(0 if books.balance else 1)


if __name__ == "__main__":
    main()
