"""A handle on a study: follow it, look at it and get its model."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coord.backend import Replay
from coord.backend.job_logs import LogReader
from coord.base import environment, progress
from coord.client import following, notebook
from coord.errors import CoordError, StudyFailed
from coord.local.link import Link
from coord.model import Model, load_model
from coord.outputs import folder
from coord.schema import events
from coord.schema.spec import Format
from coord.sharing import archive
from coord.state import StudyPhase, StudyState, views
from coord.storage import NotStored, Store

if TYPE_CHECKING:
    import pandas

    from coord.outputs.reports.subject import Subject
    from coord.shipping.evaluating import Evaluation
    from coord.tracking.feeds import Feeds


Watch = Callable[["Study"], None]
# A study that `submit` started keeps the local stack up, even if its caller keeps no reference.
held: set["Study"] = set()


class Study:
    """A study, from `coord.submit` or `coord.load_study`. Each read sees it as it is then.

    Example:
        >>> study = coord.submit("study.json").wait()
        >>> study.best.value, study.best.config
        >>> study.model().predict("new.csv")
    """

    def __init__(self, signature: str, link: Link | None = None) -> None:
        self.signature = signature
        self._replay = Replay(signature)
        self._link = link  # Kept while the study needs the local stack to run.
        self.feeds: Feeds | None = None  # Its trackers and callbacks.

    def __repr__(self) -> str:
        return f"Study({self.signature!r})"

    def _repr_html_(self) -> str:
        from coord.outputs.reports import card

        return card.html(self.overview(), self.snapshot())

    @property
    def store(self) -> Store:
        return self._link.store if self._link else Store(environment.store_url())

    @property
    def state(self) -> StudyPhase:
        """One of "queued", "running", "finished", "failed" or "cancelled"."""
        return self.snapshot().phase

    @property
    def best(self) -> views.Best | None:
        """The best trial so far, or None before the first result."""
        return views.best(self.snapshot())

    @property
    def folder(self) -> Path:
        """The study folder, which holds the model and the results. See `write_folder`."""
        return self.write_folder()

    def write_folder(self) -> Path:
        """Bring the study folder up to date with the journal, and return its path."""
        with self.connected() as link, progress.step("Finishing: writing the study folder"):
            now = link.connection.now()
            return self._written(lambda state: folder.write(state, link.store, now, self.history()))

    def _written(self, write: Callable[[StudyState], Path]) -> Path:
        # While the study runs, a better job may replace the checkpoint that is being read.
        with suppress(NotStored):
            return write(self.snapshot())
        return write(self.snapshot())

    def info(self) -> dict[str, Any]:
        """What `coord info --json` prints. The folder of a study that has ended is written too."""
        return self.overview(with_folder=True).model_dump()

    def overview(self, with_folder: bool = False) -> views.Summary:
        """`info`, as an object."""
        with self.connected() as link:
            state = self.snapshot()
            if state.ended and with_folder:
                self.write_folder()
            live = {
                "waiting": following.waiting(link, state),
                "nameserver": following.nameserver(link, state),
            }
            return views.summary(state, link.connection.now()).model_copy(update=live)

    def summary(self) -> dict[str, Any]:
        """Like `info`, but it leaves the folder alone."""
        return self.overview().model_dump()

    def nameserver(self) -> dict[str, Any] | None:
        """What an HpBandSter worker needs to join, once the coordinator serves the study."""
        found = self.overview().nameserver
        return found.model_dump() if found else None

    def trials(self) -> "pandas.DataFrame":
        """A DataFrame of jobs, each with its `trial`, `config`, `budget`, `value` and more."""
        import pandas

        state = self.snapshot()
        rows = views.dumped(views.rows(state))
        optional = [key for key in ("pool", "fold", "rows") if any(key in row for row in rows)]
        return pandas.DataFrame(rows, columns=[*views.ROW_KEYS, *optional])

    def model(self, allow_code: bool = False) -> Model:
        """The best model so far. `allow_code` lets a preprocessor that was fitted elsewhere run."""
        with self.connected():
            state = self.snapshot()
            if state.training_plan and not state.model:  # The first raises if it trains none.
                raise CoordError(f"Study {self.signature} is {state.phase}, and has no model yet.")
            return load_model(self.write_folder(), allow_code)

    def logs(self, trial: int | None = None) -> str:
        """What its jobs printed, or those of one trial."""
        pieces = LogReader(self.store, trial).news(self.snapshot(), self.history())
        return "".join(piece.text for piece in pieces)

    def report(self, out: str | os.PathLike[str]) -> Path:
        """Write the study's report to `out`, as one HTML file that works offline."""
        from coord.outputs.reports import page

        return page.write([self.subject()], Path(out))

    def subject(self) -> "Subject":
        """What a report needs of it."""
        from coord.outputs.reports.subject import Subject

        return Subject(self.overview(), self.snapshot(), self.store, self.model)

    def evaluate(self, data: Any, allow_code: bool = False) -> dict[str, Any]:
        """What `coord evaluate --json` prints: drift, and the scores on any new labelled rows."""
        return self.evaluation(data, allow_code).model_dump()

    def evaluation(
        self, data: Any, allow_code: bool, written: Format | None = None
    ) -> "Evaluation":
        """`evaluate`, as an object."""
        from coord.shipping import evaluating

        subject = self.snapshot(), self.model(allow_code), self.folder, self.store
        return evaluating.evaluate(*subject, data, written, allow_code)

    def package(
        self,
        format: str,
        out: str | os.PathLike[str],
        rows: Any = None,
        interval: float | None = None,
    ) -> Path:
        """Write its model as "onnx", "mlflow" or "python", which run without coord.

        The package is checked against `predict`, on the table `rows` or else on the study's own.
        With `interval`, an ONNX graph also gives the ends of intervals that hold that share.
        """
        from coord.shipping import packaging

        return packaging.package(self, format, Path(out), rows, interval)[0]

    def export(self, out: str | os.PathLike[str]) -> Path:
        """Write the study, with its data and models, to a zip that `coord.import_study` opens."""
        return self._written(lambda now: archive.write(now, self.history(), self.store, Path(out)))

    def history(self) -> events.History:
        """The events that the last snapshot was folded from."""
        return self._replay.history

    def cancel(self) -> None:
        """Stop the running jobs. Results stay, and submitting again goes on."""
        with self.connected() as link:
            link.journal.tell(self.signature, events.Ended(state="cancelled", reason="on request"))
            link.journal.want(self.signature, "submit", False)
        if self in held:
            self.close()

    def wait(self, timeout: float | None = None) -> "Study":
        """Return the study once it ends. Raises StudyFailed, or after `timeout` s TimeoutError."""
        link = self._link = self._link or Link()
        view = notebook.Progress() if notebook.is_running() else None

        def draw(study: Study) -> None:
            if view:
                view.draw(link, study.snapshot())

        try:
            self.follow(timeout, draw)
        except KeyboardInterrupt:
            self.pause()
            raise
        except CoordError:
            self.close()
            raise
        finally:
            if view:
                view.clear()
        self.close()
        return self

    def follow(self, timeout: float | None = None, watch: Watch | None = None) -> None:
        """Like `wait`, but it calls `watch` as it goes and leaves the local stack up."""

        def read() -> StudyState:
            if watch:
                watch(self)
            return self.snapshot()

        with self.connected() as link:
            ended = following.until_ended(link, read, timeout)
            self.write_folder()
        if ended.state == "failed":
            raise StudyFailed(f"Study {self.signature} failed: {ended.reason}")

    def pause(self) -> None:
        """On the local stack, hand running jobs back and stop. A fleet's study runs on."""
        if self.feeds:
            self.feeds.hurry()
        try:
            link = self._link
            if link and link.stack:
                self._replay = Replay(self.signature)  # The interrupt may have torn a fold.
                following.pause(link, [self.signature])
        finally:
            self.close()

    def snapshot(self) -> StudyState:
        with self.connected() as link:
            state = self._replay.catch_up(link.journal)
        if not state.exists:
            raise CoordError(f"Study {self.signature} was removed. Submit it to start over.")
        return state

    @contextmanager
    def connected(self) -> Iterator[Link]:
        """Use one link for several reads."""
        if self._link:
            yield self._link
            return
        self._link = Link()
        try:
            yield self._link
        finally:
            self._let_go()

    def close(self) -> None:
        """Let go of the local stack, which stops unless something else holds it."""
        held.discard(self)
        feeds, self.feeds = self.feeds, None
        try:
            if feeds:
                feeds.finish()
        finally:
            self._let_go()

    def _let_go(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()
