"""A study's progress in Jupyter: one output that is drawn again."""

import sys
import time
from typing import Any

from coord.client import following, status_lines
from coord.local.link import Link
from coord.state import StudyState

DRAW_SECONDS = 0.5


def is_running() -> bool:
    """Say whether this process is a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return bool(ipython and hasattr(ipython.get_ipython(), "kernel"))


class Progress:
    """One output of a cell, which shows how far a study is."""

    def __init__(self) -> None:
        self._output: Any = None
        self._due = 0.0

    def draw(self, link: Link, state: StudyState) -> None:
        from IPython.display import HTML, display

        from coord.outputs.reports import templates

        if time.monotonic() < self._due or state.ended:
            return
        self._due = time.monotonic() + DRAW_SECONDS
        now = link.connection.now()
        slots = following.slots(link, state)
        lines = status_lines.describe(state, now, slots, following.waiting(link, state))
        done = status_lines.share_done(state, now)
        page = HTML(templates.render("progress.html", lines=lines, done=done))
        if self._output:
            self._output.update(page)
        else:
            self._output = display(page, display_id=True)

    def clear(self) -> None:
        if self._output:
            self._output.update({"text/plain": "", "text/html": ""}, raw=True)
