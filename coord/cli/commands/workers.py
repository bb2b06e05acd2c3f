import click

from coord.cli.output import json_option, print_json, print_table, say


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the workers that are alive, and those that wait in Slurm's queue."""
    from coord.backend import fleet
    from coord.backend.journal import Replay
    from coord.local.link import Link
    from coord.slurm import queue

    with Link() as link:
        workers = link.roster.workers()
        states = [Replay(study).catch_up(link.journal) for study in link.journal.active()]
    running = [job.worker for state in states for job in state.running()]
    pending = queue.waiting([worker.name for worker in workers])
    if as_json:
        alive = [
            {**w.model_dump(), "busy": running.count(w.name), "state": "ready"} for w in workers
        ]
        print_json(
            [*alive, *(job.model_dump() | {"name": queue.PREFIX + job.id} for job in pending)]
        )
    elif not workers and not pending:
        say("No worker is running. Start one with `coord up` or `coord worker`.")
    else:
        rows: list[list[object]] = []
        for w in workers:
            busy, has = f"{running.count(w.name)}/{w.slots}", fleet.describe(w.resources)
            runs = ", ".join([*w.boosters, *["code"] * w.allow_code])
            rows.append([w.name, w.pool, busy, w.threads, has, runs])
        for job in pending:
            why = f" ({job.reason})" * (job.reason not in ("", "None"))
            rows.append([queue.PREFIX + job.id, job.pool, job.state + why, None, None, None])
        print_table(["worker", "pool", "busy", "threads", "resources", "runs"], rows)
