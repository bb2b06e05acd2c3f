"""A study as its folder has it, with no Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from coord.client.study import Study
from coord.errors import CoordError, InputError, located
from coord.local.link import Link
from coord.model import Model, load_model
from coord.schema import History
from coord.state import StudyState, history, views


class FolderStudy(Study):
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with located(str(path)):
            state, events = history.of_folder(path)
        super().__init__(state.signature)
        self._replay.state, self._replay.history = state, events

    def snapshot(self) -> StudyState:
        return self._replay.state

    def write_folder(self) -> Path:
        return self._path

    def overview(self, with_folder: bool = False) -> views.Summary:
        summary = views.summary(self.snapshot(), self.history()[-1][0])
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
        yield

    def _needs_redis(self) -> CoordError:
        return CoordError(
            f"Only the folder of study {self.signature} is open, and this needs its Redis. Name "
            "the study once Redis is back, or `coord export` the folder and import that."
        )


class ModelOnlyStudy(FolderStudy):
    """A study folder whose journal cannot be read. All but its model raises that `problem`."""

    def __init__(self, path: Path, problem: InputError) -> None:
        Study.__init__(self, path.name)
        self._path, self._problem = path.absolute(), problem

    def snapshot(self) -> StudyState:
        raise self._problem

    def history(self) -> History:
        raise self._problem
