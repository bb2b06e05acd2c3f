"""Show on stderr what a command is busy with: a spinner or a bar, or lines if it is no terminal."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from coord.base import progress

TICK_SECONDS = 0.1
QUIET_SECONDS = 30.0  # A log with no news gets a line this often.
BRIEF_STEP_SECONDS = 0.3  # A shorter step gets no line in a log.
BRIEF_COMMAND_SECONDS = 1.3  # Nor does a shorter command.
BAR_WIDTH = 40


def plain(text: str) -> str:
    """Return the text with its control characters spelt out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _lines(step: progress.Step, now: float) -> list[str]:
    if step.lines:
        return [plain(line) for line in step.lines]
    seconds = now - step.began
    title = f"{step.title} ({seconds:.0f} s)" if seconds >= 1 else step.title
    return [plain(title)]


class Log:
    """Prints a line for each new step and for a step's news, and otherwise rarely."""

    def __init__(self, now: float) -> None:
        self._began = now
        self._written = now
        self._last_step: progress.Step | None = None
        self._last_title = ""
        self._last_news: object = None

    def draw(self, step: progress.Step, now: float) -> None:
        is_overdue = now >= self._written + QUIET_SECONDS
        if is_overdue or (self._is_news(step) and self._has_lasted(step, now)):
            click.echo(" | ".join(_lines(step, now)), err=True)
            self._written = now
            self._last_step = step
            self._last_title = step.title
            self._last_news = step.news

    def clear(self) -> None:
        """Do nothing, since a log's lines stay."""

    def _is_news(self, step: progress.Step) -> bool:
        # A step's title may count rows, which is no news.
        is_new_stage = step is not self._last_step and step.title != self._last_title
        return is_new_stage or step.news != self._last_news

    def _has_lasted(self, step: progress.Step, now: float) -> bool:
        return now > max(step.began + BRIEF_STEP_SECONDS, self._began + BRIEF_COMMAND_SECONDS)


class _Terminal:
    """Draws a spinner, the step's lines and a bar, in place."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner

        console = Console(stderr=True)
        self._live = Live(
            console=console, transient=True, auto_refresh=False, redirect_stdout=False
        )
        self._spinner = Spinner("dots")
        self._bar = ProgressBar(total=1, width=BAR_WIDTH)

    def draw(self, step: progress.Step, now: float) -> None:
        from rich.console import Group
        from rich.text import Text

        first, *rest = _lines(step, now)
        self._spinner.update(text=Text(first))
        parts: list[Any] = [self._spinner]
        parts += [Text(f"  {line}") for line in rest]
        if step.share:
            self._bar.update(step.share)
            parts.append(self._bar)
        self._live.start()
        self._live.update(Group(*parts), refresh=True)

    def clear(self) -> None:
        self._live.update("")
        self._live.stop()


_lock = threading.Lock()
_display: Log | _Terminal | None = None


@contextmanager
def shown(title: str = "Getting ready") -> Iterator[progress.Step]:
    """Start a step, and show it and those within it.

    A thread draws, so the display moves during a long call.
    """
    global _display
    with progress.step(title) as step:
        if _display:
            yield step
            return
        _display = _Terminal() if sys.stderr.isatty() else Log(time.monotonic())
        done = threading.Event()
        threading.Thread(target=_draw_until, args=[done], daemon=True).start()
        try:
            yield step
        finally:
            done.set()
            end()


def end() -> None:
    """Show nothing more, so that what is printed next is the last."""
    global _display
    with cleared():
        _display = None


@contextmanager
def cleared() -> Iterator[None]:
    """Take the display away while the block prints something else."""
    with _lock:
        if _display:
            _display.clear()
        yield


def _draw_until(done: threading.Event) -> None:
    while not done.wait(TICK_SECONDS):
        with _lock, suppress(OSError):
            step = progress.current()
            if _display and step:
                _display.draw(step, time.monotonic())
