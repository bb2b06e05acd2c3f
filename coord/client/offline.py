"""A study as its folder has it, with no Redis."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from coord.base import environment
from coord.client import early_studies, naming
from coord.client.study import Study
from coord.errors import CoordError, InputError, located
from coord.local.link import Link
from coord.model import Model, load_model
from coord.planning.resolve import Resolved
from coord.schema import History
from coord.schema.events import Submitted
from coord.state import StudyState, history, views
from coord.storage import Store

log = logging.getLogger(__name__)


class FolderStudy(Study):
    """A study that is read from the journal in its folder, and so does not change."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with located(str(path)):
            state, events = history.of_folder(path)
        super().__init__(state.signature)
        self._replay.state = state
        self._replay.history = events

    def snapshot(self) -> StudyState:
        return self._replay.state

    def write_folder(self) -> Path:
        return self._path

    def overview(self, with_folder: bool = False) -> views.Summary:
        last_time, _ = self.history()[-1]
        summary = views.summary(self.snapshot(), last_time)
        return summary.model_copy(update={"folder": str(self._path)})

    def model(self, allow_code: bool = False) -> Model:
        return load_model(self._path, allow_code)

    def wait(self, timeout: float | None = None) -> Self:
        if not self.snapshot().ended:
            raise self._needs_redis()
        return self

    @contextmanager
    def connected(self) -> Iterator[Link]:
        raise self._needs_redis()
        yield  # It makes this a generator, as `contextmanager` needs.

    def _needs_redis(self) -> CoordError:
        return CoordError(
            f"Only the folder of study {self.signature} is open, and this needs its Redis. Name "
            "the study once Redis is back, or `coord export` the folder and import that."
        )


class ModelOnlyStudy(FolderStudy):
    """A study folder whose journal cannot be read. All but its model raises that `problem`."""

    def __init__(self, path: Path, problem: InputError) -> None:
        Study.__init__(self, path.name)
        self._path = path.absolute()
        self._problem = problem

    def snapshot(self) -> StudyState:
        raise self._problem

    def history(self) -> History:
        raise self._problem


def open_folder(path: Path) -> FolderStudy:
    """Open a study folder, or only its model if its journal is damaged."""
    try:
        return FolderStudy(path)
    except InputError as problem:
        log.warning("%s Only its model can be used.", problem)
        return ModelOnlyStudy(path, problem)


def find(sought: str | Resolved) -> str | None:
    """Return the signature that a word or a planned file has among the study folders here."""
    if isinstance(sought, Resolved):
        return _of_file(sought)
    with suppress(InputError):
        return naming.match(sought, environment.study_folders())
    return None


def _of_file(resolved: Resolved) -> str | None:
    fingerprints = environment.study_folders("fingerprint")
    newest_first = list(reversed(environment.study_folders()))
    for signature in newest_first:
        if resolved.fingerprint and fingerprints.get(signature) == resolved.fingerprint:
            return signature
    if resolved.plan.signature() in newest_first:
        return resolved.plan.signature()
    unmarked = [signature for signature in newest_first if not fingerprints.get(signature)]
    early = early_studies.find(resolved, _submissions(unmarked), Store(environment.store_url()))
    return early.plan.signature() if early else None


def _submissions(signatures: Iterable[str]) -> Iterator[Submitted]:
    """Yield the plan and settings of each of those studies whose folder can be read."""
    for signature in signatures:
        with suppress(InputError):
            state, _ = history.of_folder(views.folder(signature))
            yield Submitted(plan=state.plan, settings=state.settings)
