"""Hand back the jobs of a worker that has died on this machine, without waiting for its lease."""

import psutil

from coord.backend import Attempt, Journal, Replay, Roster, Worker


def release_dead(journal: Journal, roster: Roster, successor: Worker) -> None:
    """Take the dead workers of the successor's host off the roster, and release their jobs.

    This is only for the local stack: in a fleet, two containers may share a host name but no pids.
    """
    neighbours = [worker for worker in roster.workers() if worker.host == successor.host]
    dead = [worker for worker in neighbours if not psutil.pid_exists(worker.pid)]
    if not dead:
        return
    for worker in dead:
        roster.leave(worker)
    dead_names = {worker.name for worker in dead}
    for study in journal.active():
        for job in Replay(study).catch_up(journal).running():
            if job.worker in dead_names:
                attempt = Attempt(study, job.job, job.attempt)
                journal.release(attempt, "crashed", "Its worker died.")
