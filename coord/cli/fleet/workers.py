import click

from coord.cli.output import json_option, print_json, print_table, say


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the workers that are alive."""
    from coord.backend import fleet
    from coord.backend.journal import Replay
    from coord.local.link import Link

    with Link() as link:
        workers = link.roster.workers()
        states = [Replay(study).catch_up(link.journal) for study in link.journal.active()]
    running = [job.worker for state in states for job in state.running()]
    if as_json:
        print_json([{**w.model_dump(), "busy": running.count(w.name)} for w in workers])
    elif not workers:
        say("No worker is running. Start one with `coord up` or `coord worker`.")
    else:
        rows = []
        for w in workers:
            busy, has = f"{running.count(w.name)}/{w.slots}", fleet.describe(w.resources)
            runs = ", ".join([*w.boosters, *["code"] * w.allow_code])
            rows.append([w.name, w.pool, busy, w.threads, has, runs])
        print_table(["worker", "pool", "busy", "threads", "resources", "runs"], rows)
