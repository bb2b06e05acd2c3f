"""The passes that take the sample to inspect, and then read what the split needs of every row."""

from functools import partial

import numpy as np
import pyarrow as pa

from coord.data import copies
from coord.data.large.passes import Answer, Passes
from coord.data.large.pieces import Pieces


def sample(
    passes: Passes, pieces: Pieces, names: list[str], places: np.ndarray, step: str, title: str
) -> pa.Table:
    """Return those columns of the rows at `places`, which rise."""
    sample_piece = partial(_sample_piece, pieces, names, places)
    answers = passes.run(step, title, sample_piece, len(pieces))
    return _as_table(list(answers), names)


def for_the_split(
    passes: Passes, pieces: Pieces, names: list[str], hashed: list[str], is_labelled: np.ndarray
) -> tuple[pa.Table, np.ndarray | None]:
    """Return those columns of the labelled rows, and a hash of any `hashed` columns of each."""
    table = pa.table({})
    if not names and not hashed:
        return table, None
    read_piece = partial(_read_piece, pieces, names, hashed)
    answers = list(passes.run("split", "Reading the groups and times", read_piece, len(pieces)))
    if names:
        table = _as_table(answers, names).filter(is_labelled)
    if not hashed:
        return table, None
    prints = np.concatenate([np.asarray(answer["prints"]) for answer in answers])
    return table, prints[is_labelled]


def _sample_piece(pieces: Pieces, names: list[str], places: np.ndarray, piece: int) -> Answer:
    start = int(pieces.starts[piece])
    taken = []
    for batch in pieces.batches(piece, names):
        first, last = np.searchsorted(places, [start, start + len(batch)])
        taken.append(batch.take(places[first:last] - start))
        start += len(batch)
    return _as_answer(pa.concat_tables(taken), names)


def _read_piece(pieces: Pieces, names: list[str], hashed: list[str], piece: int) -> Answer:
    kept = []
    prints = []
    for batch in pieces.batches(piece, [*names, *hashed]):
        kept.append(batch.select(names))
        if hashed:
            prints.append(copies.of_table(batch.select(hashed)))
    answer = _as_answer(pa.concat_tables(kept), names)
    if hashed:
        answer["prints"] = pa.array(np.concatenate(prints))
    return answer


def _as_answer(table: pa.Table, names: list[str]) -> Answer:
    """Key the columns by number, since their names could clash with an answer's other keys."""
    return {str(place): table[name] for place, name in enumerate(names)}


def _as_table(answers: list[Answer], names: list[str]) -> pa.Table:
    columns = []
    for place in range(len(names)):
        columns.append(pa.chunked_array([answer[str(place)] for answer in answers]))
    return pa.table(columns, names=names)
