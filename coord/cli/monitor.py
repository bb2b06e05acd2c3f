"""What `grid` shows while its studies run."""

import time
from collections import Counter
from typing import Any

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from coord.backend import OUTAGE_SECONDS, Replay, patiently
from coord.cli import job_logs
from coord.cli.output import print_json, say, table_lines
from coord.client import Study, finding, following
from coord.errors import InputError
from coord.grids import table
from coord.grids.gridfile import Grid, Member
from coord.grids.steps import Plan
from coord.local.link import Link
from coord.state import StudyState
from coord.tracking.feeds import Feeds

POLL_SECONDS = 0.2


def announce(planned: Plan, is_dry: bool) -> None:
    counts = Counter(step.action for step in planned.steps)
    summary = ", ".join(f"{action} {count}" for action, count in counts.items()) or "no study"
    say(f"{'Dry run. It would' if is_dry else 'Grid'}: {summary}.")
    for signature, action in planned.dropped.items():
        stays = "it has ended or is wanted elsewhere, and stays"
        say(f"Study {signature} has left the grid: {'cancel it' if action == 'cancel' else stays}.")


def show_one(link: Link, member: Member, what: str, as_json: bool) -> None:
    signature = finding.stored(link, member.resolved).plan.signature()
    if signature not in link.journal.names():
        raise InputError(f"--{what}: that study has not been started. Run the grid first.")
    study = Study(signature, link)
    if what == "folder":
        (print_json if as_json else click.echo)(str(study.folder))
    else:
        job_logs.show(study, None, None, what == "tail", as_json)


class Monitor:
    def __init__(self, link: Link, grid: Grid, planned: Plan, trim: int | None, last: bool) -> None:
        self._link, self._steps, self._trims_to_last = link, planned.steps, last
        self._replays = [Replay(step.signature) for step in planned.steps]
        pace = None if trim is None else finding.stored(link, grid.members[trim].resolved)
        self._pace = pace and Replay(pace.plan.signature())

    def _states(self) -> list[StudyState]:
        return [replay.catch_up(self._link.journal) for replay in self._replays]

    def rows(self) -> list[dict[str, Any]]:
        states, jobs = self._states(), None
        if self._pace:
            jobs = len(table.finished_jobs(self._pace.catch_up(self._link.journal)))
        elif self._trims_to_last:
            jobs = min(filter(None, (len(table.finished_jobs(one)) for one in states)), default=0)
        return table.rows(self._steps, states, self._link.connection.now(), jobs)

    def run(self, interval: float | None, follows: bool) -> None:
        link = self._link
        studies = {step.signature: step.launch.resolved for step in self._steps}
        feeds = Feeds(studies, (), not follows)
        try:
            if follows:
                self._follow(interval)
            elif link.stack and self._going():
                link.stack.request("linger")
        except KeyboardInterrupt:
            feeds.hurry()
            if link.stack:
                say("Interrupted. Run the same command to go on.")
                following.pause(link, studies.keys() & link.journal.active())
            else:
                say("The studies run on. Stop them with --cancel.")
            raise
        finally:
            feeds.finish()
        for state in self._states():
            if state.ended:
                Study(state.signature, link).write_folder()

    def _going(self) -> list[StudyState]:
        return [one for one in self._states() if one.exists and not (one.ended or one.paused)]

    def _follow(self, interval: float | None) -> None:
        console, link = Console(stderr=True), self._link
        interval = interval or (1 if console.is_terminal else 10)
        due = time.monotonic()

        def step() -> bool:
            nonlocal due
            if link.stack:
                link.stack.check()
            going = self._going()
            if going and time.monotonic() >= due:
                due = time.monotonic() + interval
                lines = table_lines(*table.cells(self.rows(), with_action=False))
                waits = (following.waiting(link, state) for state in going if not state.best)
                lines += [f"Waiting: {why}" for why in dict.fromkeys(filter(None, waits))]
                if console.is_terminal:
                    live.update(Text("\n".join(lines), no_wrap=True), refresh=True)
                else:
                    click.echo("\n".join([*lines, ""]), err=True)
            return bool(going)

        live = Live(console=console, auto_refresh=False, transient=True)
        try:
            if console.is_terminal:
                live.start()
            while patiently(step, seconds=OUTAGE_SECONDS):
                time.sleep(POLL_SECONDS)
        finally:
            live.stop()
