"""The passes that take the sample to inspect, and then read what the split needs of every row."""

from functools import partial

import numpy as np
import pyarrow as pa

from coord.data import copies
from coord.data.large.passes import Answer, Passes
from coord.data.large.pieces import Pieces

PRINTS = "prints"


def sample(passes: Passes, pieces: Pieces, names: list[str], places: np.ndarray) -> pa.Table:
    """Those columns of the rows at `places`, which rise."""
    take = partial(_take, pieces, names, places)
    return _joined(list(passes.run("sample", "Checking for leaks", take, len(pieces))), names)


def _take(pieces: Pieces, names: list[str], places: np.ndarray, piece: int) -> Answer:
    start, taken = int(pieces.starts[piece]), []
    for batch in pieces.batches(piece, names):
        first, last = np.searchsorted(places, [start, start + len(batch)])
        taken.append(batch.take(places[first:last] - start))
        start += len(batch)
    return _by_place(pa.concat_tables(taken), names)


def for_the_split(
    passes: Passes, pieces: Pieces, names: list[str], printed: list[str], is_labelled: np.ndarray
) -> tuple[pa.Table, np.ndarray | None]:
    """Of the labelled rows: those columns, and a hash of the `printed` ones if there are any."""
    if not names and not printed:
        return pa.table({}), None
    read = partial(_read, pieces, names, printed)
    answers = list(passes.run("split", "Reading the groups and times", read, len(pieces)))
    table = _joined(answers, names).filter(is_labelled) if names else pa.table({})
    if not printed:
        return table, None
    return table, np.concatenate([np.asarray(one[PRINTS]) for one in answers])[is_labelled]


def _read(pieces: Pieces, names: list[str], printed: list[str], piece: int) -> Answer:
    kept, prints = [], []
    for batch in pieces.batches(piece, [*names, *printed]):
        kept.append(batch.select(names))
        if printed:
            prints.append(copies.of_table(batch.select(printed)))
    answer = _by_place(pa.concat_tables(kept), names)
    return answer | ({PRINTS: pa.array(np.concatenate(prints))} if printed else {})


def _by_place(table: pa.Table, names: list[str]) -> Answer:
    """A column may have any name, so an answer has them by number."""
    return {str(place): table[name] for place, name in enumerate(names)}


def _joined(answers: list[Answer], names: list[str]) -> pa.Table:
    each = [pa.chunked_array([one[str(place)] for one in answers]) for place in range(len(names))]
    return pa.table(each, names=names)
