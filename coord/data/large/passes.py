"""A pass calls one function for every piece. Each answer is stored, so no piece is done twice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from coord.data.large.orders import Progress
from coord.data.large.sources import Unsuited
from coord.errors import InputError
from coord.storage import Store, StoreError, parts

Answer = dict[str, pa.Array]  # The arrays may differ in length.
# Calls the function for each number, anywhere, and gives what it returns, in any order.
Spread = Callable[[Callable[[int], str], list[int]], Iterator[str]]

WORK = "work"
# An answer with one of these keys has only the message of that error.
REFUSED = "refused"
UNSUITED = "unsuited"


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

    def answer_key(self, step: str, piece: int) -> str:
        return self.key(f"{step}-{piece}")

    def put(self, step: str, piece: int, answer: Answer) -> None:
        """Store an answer as a table of one row, in which each array is a list."""
        lists = {
            name: pa.LargeListArray.from_arrays([0, len(array)], whole(array))
            for name, array in answer.items()
        }
        table = pa.table(lists)
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with (
            self.store.writing(self.answer_key(step, piece)) as file,
            pa.ipc.new_stream(file, table.schema, options=options) as writer,
        ):
            writer.write_table(table)

    def get(self, step: str, piece: int) -> Answer:
        table = pa.ipc.open_stream(self.store.read(self.answer_key(step, piece))).read_all()
        return {name: table[name].chunk(0).values for name in table.column_names}


@dataclass(frozen=True)
class Passes:
    desk: Desk
    spread: Spread

    def run(
        self, step: str, title: str, function: Callable[[int], Answer], pieces: int
    ) -> Iterator[Answer]:
        """Return the answers in order. The first piece that was refused raises its error."""
        desk = self.desk
        store = desk.store
        stored = store.sizes(parts.key(desk.folder, WORK))
        left = [piece for piece in range(pieces) if desk.answer_key(step, piece) not in stored]
        done = pieces - len(left)
        Progress(title=title, done=done, total=pieces).write(store, desk.folder)
        if left:
            for problem in self.spread(partial(_store_answer, desk, step, function), left):
                if problem:
                    raise StoreError(problem)
                done += 1
                Progress(title=title, done=done, total=pieces).write(store, desk.folder)
        return (_unless_refused(desk.get(step, piece)) for piece in range(pieces))


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _store_answer(desk: Desk, step: str, function: Callable[[int], Answer], piece: int) -> str:
    """Answer for one piece. Return what is wrong with the store, or else an empty string."""
    try:
        desk.put(step, piece, _answer_or_refusal(function, piece))
    except StoreError as error:
        return str(error)
    return ""


def _answer_or_refusal(function: Callable[[int], Answer], piece: int) -> Answer:
    try:
        return function(piece)
    except Unsuited as error:
        return {UNSUITED: pa.array([str(error)])}
    except InputError as error:
        return {REFUSED: pa.array([str(error)])}


def _unless_refused(answer: Answer) -> Answer:
    if REFUSED in answer:
        raise InputError(answer[REFUSED][0].as_py())
    if UNSUITED in answer:
        raise Unsuited(answer[UNSUITED][0].as_py())
    return answer
