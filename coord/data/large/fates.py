"""What becomes of each row of a large table, as it is left on the desk for each piece."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from coord.data.large.pieces import Pieces
from coord.data.validation import Split

# A fate of 0 or more is also the place of the row's set among those of its table.
UNLABELLED = -1
TRAIN = 0
HELD_OUT = 1


@dataclass(frozen=True)
class Fates:
    """Those of one piece of train."""

    by_row: np.ndarray
    clusters: np.ndarray | None


def write(train: Pieces, is_labelled: np.ndarray, split: Split) -> None:
    fates = np.full(len(is_labelled), UNLABELLED, dtype=np.int8)
    fates[is_labelled] = TRAIN
    if split.is_valid is not None:
        fates[is_labelled] = np.where(split.is_valid, np.int8(HELD_OUT), np.int8(TRAIN))
    arrays = {"fates": fates}
    if split.cluster is not None:
        arrays["clusters"] = np.zeros(len(is_labelled), dtype=np.int32)
        arrays["clusters"][is_labelled] = split.cluster
    for piece, (start, end) in enumerate(pairwise(train.starts)):
        answer = {name: pa.array(array[start:end]) for name, array in arrays.items()}
        train.desk.put("fates", piece, answer)


def read(train: Pieces, piece: int) -> Fates:
    answer = train.desk.get("fates", piece)
    clusters = np.asarray(answer["clusters"]) if "clusters" in answer else None
    return Fates(np.asarray(answer["fates"]), clusters)


def write_counted(pieces: Pieces, is_counted: np.ndarray, sizes: list[int]) -> None:
    """Say which labelled rows of another set count. `sizes` has how many each piece has."""
    for piece, mask in enumerate(np.split(is_counted, np.cumsum(sizes)[:-1])):
        pieces.desk.put(f"{pieces.tag}-counted", piece, {"counted": pa.array(mask)})


def read_counted(pieces: Pieces, piece: int) -> np.ndarray:
    return np.asarray(pieces.desk.get(f"{pieces.tag}-counted", piece)["counted"])
