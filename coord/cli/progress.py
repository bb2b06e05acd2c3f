"""What `submit` shows on stderr while a study runs."""

import time

from coord.base.progress import Step
from coord.client import Study, following, status_lines
from coord.state import StudyState

UPDATE_SECONDS = 0.3
# Services that are started together with a study need this long.
START_SECONDS = 3.0


class Progress:
    """Keeps a step up to date with the study that is followed."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._began = time.monotonic()
        self._due = 0.0

    def update(self, study: Study) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + UPDATE_SECONDS
        with study.connected() as link:
            state = study.snapshot()
            if state.ended:
                return
            slots = following.slots(link, state)
            may_complain = now > self._began + START_SECONDS
            waiting = following.waiting(link, state) if may_complain else None
            if link.stack and not slots and not waiting:
                show_start(self._step)
            else:
                show_study(self._step, state, link.connection.now(), slots, waiting)


def show_start(step: Step) -> None:
    """Make the step say that the local stack has no worker yet."""
    step.title = "Starting the workers"
    step.lines = []
    step.news = step.title


def show_study(step: Step, state: StudyState, now: float, slots: int, waiting: str | None) -> None:
    """Make the step say how far the study is. Its stage and its best score are the news."""
    step.share = status_lines.share_done(state, now)
    step.lines = status_lines.describe(state, now, slots, waiting)
    step.news = status_lines.stage(state), status_lines.best_score(state), waiting
