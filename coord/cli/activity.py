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
STILL_SECONDS = 1.3  # The most time between two lines.
BRIEF_SECONDS = 0.3  # A shorter step gets no line, and nor does a command that is soon done.
# A long study would fill its log, so after this its lines come less often.
EARLY_SECONDS, LOG_SECONDS = 300.0, 10.0


def plain(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _lines(step: progress.Step) -> list[str]:
    seconds = time.monotonic() - step.began
    return [*map(plain, step.lines or [step.title + f" ({seconds:.0f} s)" * (seconds >= 1)])]


class _Log:
    def __init__(self) -> None:
        self._began = self._written = time.monotonic()
        self._told: object = None

    def draw(self, step: progress.Step) -> None:
        now, news = time.monotonic(), (step, step.news)
        still = STILL_SECONDS if now < self._began + EARLY_SECONDS else LOG_SECONDS
        has_lasted = now > max(step.began + BRIEF_SECONDS, self._began + STILL_SECONDS)
        if (news != self._told and has_lasted) or now > self._written + still:
            self._told, self._written = news, now
            click.echo(" | ".join(_lines(step)), err=True)

    def clear(self) -> None:
        self._written = time.monotonic()


class _Terminal:
    def __init__(self) -> None:
        from rich import console, live, progress_bar, spinner, text

        options: dict[str, Any] = {"auto_refresh": False, "redirect_stdout": False}
        self._live = live.Live(console=console.Console(stderr=True), transient=True, **options)
        self._spinner, self._bar = spinner.Spinner("dots"), progress_bar.ProgressBar(1, width=40)
        self._group, self._text = console.Group, text.Text

    def draw(self, step: progress.Step) -> None:
        first, *rest = _lines(step)
        self._spinner.update(text=self._text(first))
        self._bar.update(step.share or 0)
        parts: list[Any] = [self._spinner, *(self._text(f"  {line}") for line in rest)]
        self._live.start()
        self._live.update(self._group(*parts, *[self._bar] * bool(step.share)), refresh=True)

    def clear(self) -> None:
        self._live.update("")
        self._live.stop()


_lock = threading.Lock()
_displays: list[_Log | _Terminal] = []


@contextmanager
def shown(title: str = "Getting ready") -> Iterator[progress.Step]:
    """A thread draws, so the display moves during a long call."""
    with progress.step(title) as step:
        if _displays:
            yield step
            return
        _displays.append(_Terminal() if sys.stderr.isatty() else _Log())
        thread = threading.Thread(target=_draw, args=[done := threading.Event()], daemon=True)
        thread.start()
        try:
            yield step
        finally:
            done.set()
            end()


def end() -> None:
    """Show nothing more, so that what is printed next is the last."""
    with cleared():
        _displays.clear()


def _draw(done: threading.Event) -> None:
    while not done.wait(TICK_SECONDS):
        with _lock, suppress(OSError):
            if _displays and (step := progress.current()):
                _displays[0].draw(step)


@contextmanager
def cleared() -> Iterator[None]:
    """To print something else."""
    with _lock:
        for display in _displays:
            display.clear()
        yield
