"""A pass calls one function for every piece. Each answer is stored, so no piece is done twice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from coord.data.large.orders import Progress
from coord.data.large.sources import Unsuited
from coord.errors import InputError
from coord.storage import Store, StoreError, parts

Answer = dict[str, pa.Array]
# Calls the function for each number, anywhere, and gives what it returns, in any order.
Spread = Callable[[Callable[[int], str], list[int]], Iterator[str]]

WORK = "work"
_REFUSALS = {"refused": InputError, "unsuited": Unsuited}


@dataclass(frozen=True)
class Desk:
    """Where a job's pieces leave their work."""

    store_url: str
    folder: str

    @property
    def store(self) -> Store:
        return Store(self.store_url)

    def key(self, name: str) -> str:
        return parts.key(self.folder, f"{WORK}/{name}")

    def put(self, step: str, place: int, answer: Answer) -> None:
        lists = {k: pa.LargeListArray.from_arrays([0, len(v)], whole(v)) for k, v in answer.items()}
        table, options = pa.table(lists), pa.ipc.IpcWriteOptions(compression="lz4")
        with (
            self.store.writing(self.key(f"{step}-{place}")) as file,
            pa.ipc.new_stream(file, table.schema, options=options) as writer,
        ):
            writer.write_table(table)

    def get(self, step: str, place: int) -> Answer:
        table = pa.ipc.open_stream(self.store.read(self.key(f"{step}-{place}"))).read_all()
        return {name: table[name].chunk(0).values for name in table.column_names}


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


@dataclass(frozen=True)
class Passes:
    desk: Desk
    spread: Spread

    def run(
        self, step: str, title: str, function: Callable[[int], Answer], pieces: int
    ) -> Iterator[Answer]:
        """The answers in order. The first piece that was refused raises its error."""
        store, folder = self.desk.store, self.desk.folder
        known = store.sizes(parts.key(folder, WORK))
        rest = [place for place in range(pieces) if self.desk.key(f"{step}-{place}") not in known]
        Progress(title=title, done=pieces - len(rest), total=pieces).write(store, folder)
        answered = self.spread(partial(_answer, self.desk, step, function), rest) if rest else ()
        for done, problem in enumerate(answered, pieces - len(rest) + 1):
            if problem:
                raise StoreError(problem)
            Progress(title=title, done=done, total=pieces).write(store, folder)
        return map(partial(self._answer_of, step), range(pieces))

    def _answer_of(self, step: str, place: int) -> Answer:
        for key in _REFUSALS.keys() & (answer := self.desk.get(step, place)):
            raise _REFUSALS[key](answer[key][0].as_py())
        return answer


def _answer(desk: Desk, step: str, function: Callable[[int], Answer], place: int) -> str:
    """What is wrong with the store, if anything."""
    try:
        try:
            answer = function(place)
        except (InputError, Unsuited) as error:
            key = "unsuited" if isinstance(error, Unsuited) else "refused"
            answer = {key: pa.array([str(error)])}
        desk.put(step, place, answer)
    except StoreError as error:
        return str(error)
    return ""
