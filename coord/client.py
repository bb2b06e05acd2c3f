"""Submit a study, follow it and get its model."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coord import events, fleet, folder, nameserver, views
from coord.connection import Outage, patiently
from coord.errors import CoordError, InputError, StudyFailed, listed, quoted, suggest
from coord.journal import Replay
from coord.link import Link
from coord.model import Model, load_model
from coord.resolve import Resolved, StudySource, resolve
from coord.specfile import SUFFIXES
from coord.state import StudyPhase, StudyState
from coord.store import NotStored

if TYPE_CHECKING:
    import pandas

OUTAGE_SECONDS = 300
PAUSE_SECONDS = 3
NAMESERVER_SECONDS = 30

# A study that `submit` started keeps the local stack up, even if its caller keeps no reference.
_held: set["Study"] = set()


class Study:
    """A handle on a study. Each read sees the journal as it is then."""

    def __init__(self, signature: str, link: Link | None = None) -> None:
        self.signature = signature
        self._replay = Replay(signature)
        self._link = link  # Kept while the study needs the local stack to run.

    def __repr__(self) -> str:
        return f"Study({self.signature!r})"

    @property
    def state(self) -> StudyPhase:
        return self.snapshot().phase

    @property
    def best(self) -> views.Best | None:
        return views.best(self.snapshot())

    @property
    def folder(self) -> Path:
        """The study folder, brought up to date."""
        with self.connected() as link:
            # While the study runs, a better job may replace the checkpoint that is being read.
            with suppress(NotStored):
                return folder.write(self.snapshot(), link.store, link.connection.now())
            return folder.write(self.snapshot(), link.store, link.connection.now())

    def info(self) -> dict[str, Any]:
        """What `coord info --json` prints."""
        with self.connected() as link:
            state = self.snapshot()
            if state.ended:
                folder.write(state, link.store, link.connection.now())
            return self.summary()

    def summary(self) -> dict[str, Any]:
        """Like `info`, but it leaves the folder alone."""
        with self.connected() as link:
            summary = views.summary(self.snapshot(), link.connection.now())
            return summary | {"waiting": self.waiting(), "nameserver": self.nameserver()}

    def nameserver(self) -> dict[str, Any] | None:
        """What an HpBandSter worker needs to join, once the coordinator serves the study."""
        with self.connected() as link:
            run_id = self.snapshot().settings.run_id
            if not run_id or not (address := nameserver.Book(link.connection).address()):
                return None
        try:
            file = nameserver.write_credentials(self.signature, run_id, address)
        except OSError as error:
            raise CoordError(
                f"Cannot write {error.filename}: {error.strerror}. Fix that."
            ) from None
        return {**address._asdict(), "run_id": run_id, "credentials": str(file)}

    def trials(self) -> "pandas.DataFrame":
        """A row per job."""
        import pandas

        return pandas.DataFrame(views.rows(self.snapshot()), columns=list(views.ROW_KEYS))

    def model(self) -> Model:
        """The best model so far."""
        with self.connected():
            state = self.snapshot()
            if not state.plan.training:
                raise InputError(f"Study {self.signature} trains no booster, so it has no model.")
            if not state.best:
                raise CoordError(f"Study {self.signature} is {state.phase}, and has no model yet.")
            return load_model(self.folder)

    def cancel(self) -> None:
        """Stop the running jobs. Results stay, and submitting again goes on."""
        with self.connected() as link:
            link.journal.tell(self.signature, events.Ended(state="cancelled", reason="on request"))
        if self in _held:
            self.close()

    def wait(self, timeout: float | None = None) -> "Study":
        """Return when the study has ended. Raises StudyFailed or TimeoutError."""
        self._link = self._link or Link()
        try:
            self.follow(timeout)
        except KeyboardInterrupt:
            self.pause()
            raise
        except CoordError:
            self.close()
            raise
        self.close()
        return self

    def follow(
        self, timeout: float | None = None, watch: Callable[["Study"], None] | None = None
    ) -> None:
        """Like `wait`, but it calls `watch` as it goes and leaves the local stack up."""
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        with self.connected() as link:
            while not (state := self._step(link, watch)).ended:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"Study {self.signature} is still {state.phase}.")
            folder.write(state, link.store, link.connection.now())
        if state.ended.state == "failed":
            raise StudyFailed(f"Study {self.signature} failed: {state.ended.reason}")

    def _step(self, link: Link, watch: Callable[["Study"], None] | None) -> StudyState:
        deadline = time.monotonic() + OUTAGE_SECONDS

        def step() -> StudyState:
            if link.stack:
                link.stack.check()
            state = self._replay.catch_up(link.journal)
            if not state.ended and link.stack:
                link.stack.request("serve")
                if state.paused:  # By another client, but this one still wants it.
                    event = events.Submitted(plan=state.plan, settings=state.settings)
                    link.journal.tell(self.signature, event)
            if watch:
                watch(self)
            time.sleep(0 if state.ended else 0.1)  # Fold events in batches: the cores are busy.
            return state

        return patiently(step, give_up=lambda: time.monotonic() > deadline)

    def pause(self) -> None:
        """On the local stack, hand running jobs back and stop. A fleet's study runs on."""
        try:
            if (link := self._link) and link.stack:
                with suppress(Outage):
                    link.journal.tell(self.signature, events.Paused())
                    self._replay = Replay(self.signature)  # The interrupt may have torn a fold.
                    deadline = time.monotonic() + PAUSE_SECONDS
                    while time.monotonic() < deadline:
                        if not self._replay.catch_up(link.journal, wait=0.1).running():
                            break
        finally:
            self.close()

    def waiting(self) -> str | None:
        """Why the study is not advancing, if something must be done about it."""
        with self.connected() as link:
            state = self.snapshot()
            if state.ended:
                return None
            if state.paused:
                return "It was interrupted. Submit it again to go on."
            if state.store_problem:
                return state.store_problem
            if link.stack and state.settings.queue == "cpu":
                return None
            found = fleet.obstacle(state.plan, state.settings, link.roster.workers())
            is_led = link.stack or link.journal.has_leader()
            if not is_led and (not found or state.plan.hpbandster):
                return "No coordinator is running. Start one with `coord coordinator`."
            if found and (pyro := self.nameserver()):
                return (
                    f"No HpBandSter worker is there. Start one with run_id {pyro['run_id']}, "
                    f"nameserver {pyro['host']} and nameserver_port {pyro['port']}."
                )
            return found.message if found else None

    def snapshot(self) -> StudyState:
        with self.connected() as link:
            return self._replay.catch_up(link.journal)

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
            self.close()

    def close(self) -> None:
        """Let go of the local stack, which stops unless something else holds it."""
        _held.discard(self)
        link, self._link = self._link, None
        if link:
            link.close()


def submit(study: StudySource, overrides: Iterable[str] = (), detach: bool = False) -> Study:
    """Start a study, attach to it, or go on with it.

    On the local stack it runs while this process does, or to its end if `detach` is set.
    """
    started = start(resolve(study, overrides), detach)
    _held.add(started)
    if detach or started.snapshot().ended:
        started.close()
    return started


def start(resolved: Resolved, detach: bool = False) -> Study:
    settings, link = resolved.settings, Link()
    study = Study(resolved.plan.signature(), link)
    try:
        plan = resolved.plan_among(link.journal.names()) if resolved.earlier else resolved.plan
        study = Study(plan.signature(), link)
        state = study.snapshot()
        exists = study._replay.exists
        if state.phase == "finished" and not settings.raises_a_limit(state.settings, plan):
            if settings != state.settings:
                link.journal.tell(study.signature, events.Amended(settings=settings))
            return study
        found = fleet.obstacle(plan, settings, link.roster.workers())
        if found and found.kind == "too large":
            raise InputError(f"{resolved.where}: {found.message}")
        if link.stack:
            link.stack.request("serve")
        if resolved.dataset and plan.training:
            resolved.dataset.upload(plan.training.data, link.store)
        if not exists or state.ended or state.paused or settings != state.settings:
            link.journal.tell(study.signature, events.Submitted(plan=plan, settings=settings))
        if link.stack and detach:
            link.stack.request("linger")
        if plan.hpbandster and (link.stack or link.journal.has_leader()):
            deadline = time.monotonic() + NAMESERVER_SECONDS
            # Its first job is queued in the step that starts the nameserver.
            while not (study.snapshot().open and study.nameserver()) and not study.snapshot().ended:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.05)
    except BaseException:
        study.close()
        raise
    return study


def load_study(study: StudySource) -> Study:
    """The study with this signature, unique prefix, name or study file."""
    with opened(study) as found:
        return found


@contextmanager
def opened(study: StudySource) -> Iterator[Study]:
    """Like `load_study`, with one link kept open."""
    wanted = os.fspath(study) if isinstance(study, str | os.PathLike) else ""
    is_file = isinstance(study, Mapping) or os.path.isfile(wanted)
    resolved = resolve(study) if is_file else None
    with Link() as link:
        names = link.journal.names()
        signature = resolved.plan_among(names).signature() if resolved else None
        if signature and signature not in names:
            raise InputError(
                f"{wanted or 'study'}: it has not been submitted as it stands. Submit it, or name "
                "a signature from `coord status` if it ran with KEY=VALUE overrides."
            )
        found = Study(signature or _match(wanted, names), link)
        try:
            yield found
        finally:
            found._link = None


def summaries() -> list[dict[str, Any]]:
    """Every study's summary, the last to be submitted last."""
    with Link() as link:
        return [Study(signature, link).summary() for signature in link.journal.names()]


def _match(wanted: str, names: dict[str, str]) -> str:
    if wanted in names:
        return wanted
    if named := [study for study, name in names.items() if name and name == wanted]:
        return named[-1]
    matches = [study for study in names if wanted and study.startswith(wanted)]
    if len(matches) > 1:
        raise InputError(f"{quoted(wanted)} begins {listed(matches)}. Give more of the signature.")
    if matches:
        return matches[0]
    if wanted.endswith(SUFFIXES):
        raise InputError(f"{wanted}: there is no such file. Check the path.")
    known = [*filter(None, names.values()), *names]
    hint = suggest(wanted, known) if known else "Start one with `coord submit`."
    raise InputError(f"There is no study {quoted(wanted)}. {hint}")
