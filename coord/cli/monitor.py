"""What `grid` shows while its studies run."""

import math
import time
from collections import Counter
from contextlib import closing

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from coord.backend import OUTAGE_SECONDS, Replay, patiently
from coord.cli import activity, job_logs
from coord.cli.output import cell, print_json, say, table_lines
from coord.client import Study, finding, following
from coord.errors import InputError
from coord.grids import table
from coord.grids.gridfile import Grid, Member
from coord.grids.steps import Plan
from coord.local.link import Link
from coord.state import StudyState
from coord.tracking.feeds import Feeds

POLL_SECONDS = 0.2
LOOK_SECONDS = 1.0  # Between two looks at the table, unless --interval is given.


def announce(planned: Plan, is_dry: bool) -> None:
    """Say what the grid does, or would do, with its studies and with those that have left it."""
    counts = Counter(step.action for step in planned.steps)
    actions = ", ".join(f"{action} {count}" for action, count in counts.items())
    opening = "Dry run. It would" if is_dry else "Grid"
    say(f"{opening}: {actions or 'no study'}.")
    for signature, action in planned.dropped.items():
        fate = (
            "cancel it" if action == "cancel" else "it has ended or is wanted elsewhere, and stays"
        )
        say(f"Study {signature} has left the grid: {fate}.")


def show_one(link: Link, member: Member, view: str, as_json: bool) -> None:
    """Print one study's "folder" or its "log", or follow the log's "tail"."""
    signature = finding.stored(link, member.resolved).plan.signature()
    if signature not in link.journal.names():
        raise InputError(f"--{view}: that study has not been started. Run the grid first.")
    study = Study(signature, link)
    if view != "folder":
        job_logs.show(study, trial=None, job=None, follow=view == "tail", as_json=as_json)
    elif as_json:
        print_json(str(study.folder))
    else:
        click.echo(str(study.folder))


class TableLog:
    """Prints the table when a study's state or best score has changed, and otherwise rarely."""

    def __init__(self, quiet_seconds: float) -> None:
        self._quiet_seconds = quiet_seconds
        self._written = -math.inf
        self._last_news: object = None

    def draw(self, rows: list[table.Row], waits: list[str], now: float) -> None:
        news = [(row["state"], cell(row["value"])) for row in rows], waits
        if news != self._last_news or now >= self._written + self._quiet_seconds:
            click.echo(f"{_text(rows, waits)}\n", err=True)
            self._last_news = news
            self._written = now

    def close(self) -> None:
        """Do nothing, since a log's tables stay."""


class _LiveTable:
    """Draws the table in place, on a terminal."""

    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False, transient=True)

    def draw(self, rows: list[table.Row], waits: list[str], now: float) -> None:
        self._live.start()
        self._live.update(Text(_text(rows, waits), no_wrap=True), refresh=True)

    def close(self) -> None:
        self._live.stop()


def _text(rows: list[table.Row], waits: list[str]) -> str:
    lines = table_lines(*table.cells(rows, with_action=False))
    lines += [f"Waiting: {reason}" for reason in waits]
    return "\n".join(lines)


def _display(interval: float | None) -> TableLog | _LiveTable:
    console = Console(stderr=True)
    if console.is_terminal:
        return _LiveTable(console)
    # With --interval, each look is printed.
    return TableLog(quiet_seconds=0 if interval else activity.QUIET_SECONDS)


class Monitor:
    """Reads the journals of a grid's studies, and follows them to their ends."""

    def __init__(
        self, link: Link, grid: Grid, planned: Plan, trim: int | None, trims_to_last: bool
    ) -> None:
        """`trim` is the index of the study at whose number of jobs all are compared."""
        self._link = link
        self._steps = planned.steps
        self._replays = [Replay(step.signature) for step in planned.steps]
        self._trims_to_last = trims_to_last
        self._trimmed_to: Replay | None = None
        if trim is not None:
            resolved = finding.stored(link, grid.members[trim].resolved)
            self._trimmed_to = Replay(resolved.plan.signature())

    def rows(self) -> list[table.Row]:
        states = self._states()
        jobs = self._jobs_compared(states)
        return table.rows(self._steps, states, self._link.connection.now(), jobs)

    def run(self, interval: float | None, follows: bool) -> None:
        """Start the trackers, follow the studies or leave them running, and write their folders."""
        link = self._link
        studies = {step.signature: step.launch.resolved for step in self._steps}
        feeds = Feeds(studies, callbacks=(), detached=not follows)
        try:
            if follows:
                self._follow(interval)
            elif link.stack and self._unfinished():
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

    def _states(self) -> list[StudyState]:
        return [replay.catch_up(self._link.journal) for replay in self._replays]

    def _unfinished(self) -> list[StudyState]:
        states = self._states()
        return [state for state in states if state.exists and not (state.ended or state.paused)]

    def _jobs_compared(self, states: list[StudyState]) -> int | None:
        """Return after how many jobs the studies are shown, or None to show them as they are."""
        if self._trimmed_to:
            return len(table.finished_jobs(self._trimmed_to.catch_up(self._link.journal)))
        if self._trims_to_last:
            counts = [len(table.finished_jobs(state)) for state in states]
            return min((count for count in counts if count), default=0)
        return None

    def _waits(self, states: list[StudyState]) -> list[str]:
        """Return each reason for which a study has no result yet, once."""
        reasons = [following.waiting(self._link, state) for state in states if not state.best]
        return [reason for reason in dict.fromkeys(reasons) if reason]

    def _follow(self, interval: float | None) -> None:
        due = time.monotonic()

        def look() -> bool:
            """Draw the table if that is due, and return whether any study still runs."""
            nonlocal due
            if self._link.stack:
                self._link.stack.check()
            unfinished = self._unfinished()
            now = time.monotonic()
            if unfinished and now >= due:
                due = now + (interval or LOOK_SECONDS)
                display.draw(self.rows(), self._waits(unfinished), now)
            return bool(unfinished)

        with closing(_display(interval)) as display:
            while patiently(look, seconds=OUTAGE_SECONDS):
                time.sleep(POLL_SECONDS)
