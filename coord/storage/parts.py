"""A large table's encoded rows in the store: many arrays of records, and a list of them.

Each part's rows are shuffled, so the start of every part makes a random sample of any size.
"""

import io
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from coord.schema import Record, require_format
from coord.storage.matrix import Matrix
from coord.storage.store import NotStored, Store, StoreError

FORMAT = 1
LIST = "parts.json"
HALVINGS = 8  # The shortest start of a part that has a checksum is its length, halved so often.
TRIED_ROWS = 100  # They show at little cost that most tables do not fit 32 bits.
FEWEST_PARTS_PER_ACTOR = 8  # With fewer, whole parts would make uneven shares.


class Checksum(NamedTuple):
    """The CRC-32 of a part's first `size` bytes, which hold its first `rows` rows."""

    rows: int
    size: int
    crc: int


class Part(Record):
    name: str
    rows: int
    size: int
    checksums: list[Checksum]


class Listing(Record):
    format: int = FORMAT
    sets: dict[str, list[Part]]


class Start(NamedTuple):
    """The first rows of a part."""

    part: Part
    rows: int
    skipped: int = 0  # The first of those are left out.


def root(folder: str) -> str:
    return f"data/{folder}"


def key(folder: str, name: str) -> str:
    return f"{root(folder)}/{name}"


def read_listing(store: Store, folder: str) -> Listing:
    try:
        listing = Listing.model_validate_json(store.read(key(folder, LIST)))
    except ValueError:
        raise NotStored(f"{key(folder, LIST)} in the store is damaged.") from None
    require_format(listing.format, FORMAT, "A list of encoded parts")
    return listing


def starts(store: Store, folder: str, sets: list[str], share: float) -> list[Start]:
    """Return that share of each part of those sets."""
    try:
        listing = read_listing(store, folder)
    except NotStored as error:
        raise StoreError(f"{error} Submit the study again.") from None
    parts = [part for name in sets for part in listing.sets[name]]
    return [Start(part, math.ceil(share * part.rows)) for part in parts]


def are_whole(store: Store, folder: str) -> bool:
    """Say whether the store has every listed part, at its full size."""
    try:
        listing = read_listing(store, folder)
    except NotStored:
        return False
    sizes = store.sizes(root(folder))
    parts = [part for of_set in listing.sets.values() for part in of_set]
    return all(sizes.get(key(folder, part.name)) == part.size for part in parts)


def write(store: Store, folder: str, name: str, rows: Matrix, order: np.ndarray) -> Part:
    """Store the rows that `order` names, as a `.npy` file."""
    arrays = rows.arrays() | {"x": _narrowed(rows.x)}
    fields = [(role, array.dtype, array.shape[1:]) for role, array in arrays.items()]
    records = np.empty(len(order), fields)
    for role, array in arrays.items():
        records[role] = array[order]
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(records))
    with store.writing(key(folder, name)) as file:
        file.write(header.getvalue())
        file.write(records.view(np.uint8).data)
    checksums = _checksums(header.getvalue(), records)
    return Part(name=name, rows=len(order), size=checksums[-1].size, checksums=checksums)


def _checksums(header: bytes, records: np.ndarray) -> list[Checksum]:
    body = records.view(np.uint8).data
    crc = zlib.crc32(header)
    checksums = []
    start = 0
    for rows in sorted({math.ceil(len(records) / 2**step) for step in range(HALVINGS + 1)}):
        end = rows * records.itemsize
        crc = zlib.crc32(body[start:end], crc)
        checksums.append(Checksum(rows, len(header) + end, crc))
        start = end
    return checksums


def _narrowed(x: np.ndarray) -> np.ndarray:
    """Return the features in 32 bits if that loses nothing, and otherwise as they are."""
    for rows in x[:TRIED_ROWS], x:
        narrow = rows.astype(np.float32)
        if not ((narrow == rows) | np.isnan(narrow)).all():
            return x
    return narrow


def read(store: Store, folder: str, part: Part, rows: int) -> Matrix:
    """Read a part's first rows. A job waits for a damaged part, as for a store out of reach."""
    checksum = next(checksum for checksum in part.checksums if checksum.rows >= rows)
    path = key(folder, part.name)
    try:
        with store.open(path) as file:
            content = file.read(checksum.size)
    except NotStored:
        content = b""
    if zlib.crc32(content) != checksum.crc:
        store.remove(path)  # So that the client sees it.
        raise StoreError(f"{path} in the store is damaged or gone. Submit the study again.")
    header = io.BytesIO(content)
    np.lib.format.read_magic(header)
    _, _, dtype = np.lib.format.read_array_header_1_0(header)
    records = np.frombuffer(content, dtype, rows, header.tell())
    return Matrix(**{role: np.array(records[role], order="C") for role in dtype.names or ()})


@dataclass(frozen=True)
class Batches:
    """Rows that are read a part at a time, as often as they are gone over."""

    store: Store
    folder: str
    starts: list[Start]
    sample: Matrix  # Rows like them, to find bins on.
    every: slice = field(default_factory=lambda: slice(None))  # Which of a start's rows.
    change: Callable[[Matrix], Matrix] = lambda rows: rows  # Of the rows that are read.
    last: Matrix | None = None  # One more batch, which is in memory.

    @classmethod
    def of(
        cls, store: Store, folder: str, sets: list[str], share: float, sample: Matrix
    ) -> "Batches":
        return cls(store, folder, starts(store, folder, sets, share), sample)

    def with_own_sample(self, sample: Matrix, share: float) -> "Batches":
        """Return batches in which `sample` takes the place of that first share of each part."""
        rest = [start._replace(skipped=math.ceil(share * start.part.rows)) for start in self.starts]
        rest = [start for start in rest if start.rows > start.skipped]
        return replace(self, starts=rest, sample=sample, last=replace(sample, cluster=None))

    def shared(self, rank: int, actors: int) -> "Batches":
        """Return the rows that one of several actors trains on."""
        every = slice(rank, None, actors)
        own = replace(self, last=self.last and self.last.take(every))
        if len(self.starts) >= FEWEST_PARTS_PER_ACTOR * actors:
            return replace(own, starts=self.starts[rank::actors])
        long_enough = [start for start in self.starts if start.rows - start.skipped > rank]
        return replace(own, starts=long_enough, every=every)

    def changed(self, change: Callable[[Matrix], Matrix]) -> "Batches":
        return replace(
            self,
            sample=change(self.sample),
            change=lambda rows: change(self.change(rows)),
            last=self.last and change(self.last),
        )

    @property
    def sizes(self) -> list[int]:
        sizes = [len(range(start.skipped, start.rows)[self.every]) for start in self.starts]
        return [*sizes, len(self.last.y)] if self.last else sizes

    def batch(self, place: int) -> Matrix:
        if self.last and place == len(self.starts):
            return self.last
        start = self.starts[place]
        rows = read(self.store, self.folder, start.part, start.rows)
        return self.change(rows.take(slice(start.skipped, None)).take(self.every))

    def __iter__(self) -> Iterator[Matrix]:
        return map(self.batch, range(len(self.sizes)))
