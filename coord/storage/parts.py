"""A large table's encoded rows in the store: many arrays of records, and a list of them.

Each part's rows are shuffled, so the start of every part makes a random sample of any size.
"""

import io
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from coord.schema import Record, require_format
from coord.storage.matrices import Matrix
from coord.storage.store import NotStored, Store, StoreError

FORMAT = 1
LIST = "parts.json"
HALVINGS = 8  # The shortest start of a part that has a checksum is its length, halved so often.
TRIED_ROWS = 100


class Part(Record):
    name: str
    rows: int
    size: int
    checksums: list[tuple[int, int, int]]  # Of its starts: the rows, the bytes and their CRC-32.


class Listing(Record):
    format: int = FORMAT
    sets: dict[str, list[Part]]


def root(folder: str) -> str:
    return f"data/{folder}"


def key(folder: str, name: str) -> str:
    return f"{root(folder)}/{name}"


def listing(store: Store, folder: str) -> Listing:
    try:
        found = Listing.model_validate_json(store.read(key(folder, LIST)))
    except ValueError:
        raise NotStored(f"{key(folder, LIST)} in the store is damaged.") from None
    require_format(found.format, FORMAT, "A list of encoded parts")
    return found


def are_whole(store: Store, folder: str) -> bool:
    try:
        listed = [part for each in listing(store, folder).sets.values() for part in each]
    except NotStored:
        return False
    sizes = store.sizes(root(folder))
    return all(sizes.get(key(folder, part.name)) == part.size for part in listed)


def write(store: Store, folder: str, name: str, rows: Matrix, order: np.ndarray) -> Part:
    """The rows that `order` names. Features take 32 bits if that loses nothing."""
    arrays = rows.parts()
    if _fits_32_bits(rows.x[:TRIED_ROWS]) is not None:
        arrays["x"] = rows.x if (narrow := _fits_32_bits(rows.x)) is None else narrow
    records = np.empty(len(order), [(k, v.dtype, v.shape[1:]) for k, v in arrays.items()])
    for role, array in arrays.items():
        records[role] = array[order]
    np.lib.format.write_array_header_1_0(
        head := io.BytesIO(), np.lib.format.header_data_from_array_1_0(records)
    )
    body, crc, done = records.view(np.uint8).data, zlib.crc32(head.getvalue()), 0
    checksums = []
    for count in sorted({math.ceil(len(order) / 2**step) for step in range(HALVINGS + 1)}):
        crc, done = zlib.crc32(body[done : count * records.itemsize], crc), count * records.itemsize
        checksums.append((count, head.tell() + done, crc))
    with store.writing(key(folder, name)) as file:
        file.write(head.getvalue())
        file.write(body)
    return Part(name=name, rows=len(order), size=checksums[-1][1], checksums=checksums)


def _fits_32_bits(x: np.ndarray) -> np.ndarray | None:
    narrow = x.astype(np.float32)
    return narrow if ((narrow == x) | np.isnan(narrow)).all() else None


def read(store: Store, folder: str, part: Part, rows: int) -> Matrix:
    """Its first rows. A job waits for a damaged part, as for a store that is out of reach."""
    _, size, crc = next(one for one in part.checksums if one[0] >= rows)
    try:
        with store.open(path := key(folder, part.name)) as file:
            content = file.read(size)
    except NotStored:
        content = b""
    if zlib.crc32(content) != crc:
        store.remove(path)  # So that the client sees it.
        raise StoreError(f"{path} in the store is damaged or gone. Submit the study again.")
    np.lib.format.read_magic(head := io.BytesIO(content))
    kind = np.lib.format.read_array_header_1_0(head)[2]
    records = np.frombuffer(content, kind, rows, head.tell())
    return Matrix(**{role: np.array(records[role], order="C") for role in kind.names or ()})


@dataclass(frozen=True)
class Batches:
    """Rows that are read a part at a time, as often as they are gone over."""

    store: Store
    folder: str
    starts: list[tuple[Part, int]]  # How many rows to take of each.
    sample: Matrix  # Like them, to find bins on.
    every: slice = field(default_factory=lambda: slice(None))  # Which of a start's rows.
    change: Callable[[Matrix], Matrix] = lambda rows: rows

    @classmethod
    def of(
        cls, store: Store, folder: str, sets: list[str], share: float, sample: Matrix
    ) -> "Batches":
        try:
            listed = listing(store, folder).sets
        except NotStored as error:
            raise StoreError(f"{error} Submit the study again.") from None
        parts = [part for name in sets for part in listed[name]]
        return cls(store, folder, [(part, math.ceil(share * part.rows)) for part in parts], sample)

    def shared(self, rank: int, actors: int) -> "Batches":
        if len(self.starts) >= 8 * actors:
            return replace(self, starts=self.starts[rank::actors])
        starts = [start for start in self.starts if start[1] > rank]
        return replace(self, starts=starts, every=slice(rank, None, actors))

    def changed(self, change: Callable[[Matrix], Matrix]) -> "Batches":
        return replace(self, sample=change(self.sample), change=change)

    @property
    def sizes(self) -> list[int]:
        return [len(range(rows)[self.every]) for _, rows in self.starts]

    def batch(self, place: int) -> Matrix:
        return self.change(read(self.store, self.folder, *self.starts[place]).take(self.every))

    def __iter__(self) -> Iterator[Matrix]:
        return map(self.batch, range(len(self.starts)))
