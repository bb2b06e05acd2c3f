"""What the passes before encoding learn of a piece, and how their answers are put together."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import limits
from coord.data import columns
from coord.data.large.passes import Answer, whole
from coord.data.large.pieces import Pieces

UNLABELLED, TRAIN, HELD = -1, 0, 1  # What becomes of a row.
FATES = "fates"
MOST_LABELS = limits.CLASSES + 100  # Distinct ones, that a piece tells of.
MOST_CATEGORIES = 1_000_000
DATES = 200  # That show how a piece's dates vary.


def labels(pieces: Pieces, label: str, piece: int) -> Answer:
    """Each row's label, as a place in `values`. Of too many for classes, some stand for all."""
    table = pa.concat_tables(pieces.batches(piece, [label]))
    cells = table[label].cast(pa.string()) if columns.is_text(table[label]) else table[label]
    values = pc.unique(cells)
    usual = pc.index(columns.cleaned(values).is_valid(), True).as_py()
    if len(values) > MOST_LABELS:
        some = [values[usual:][:1], values[:MOST_LABELS], *_unusual(label, values)]
        values, usual = pc.unique(pa.concat_arrays(some)), 0
    codes = pc.index_in(cells, values).fill_null(max(0, usual)).cast(pa.int16())
    return {"values": values, "codes": codes}


def _unusual(name: str, values: pa.Array) -> list[pa.Array]:
    """Those that are missing or no numbers, and the ends of the others."""
    cleaned = columns.cleaned(values)
    found = [values.filter(cleaned.is_null())]
    if pa.types.is_string(values.type):
        is_number = columns.matches(cleaned, "number")
        found.append(values.filter(pc.invert(is_number))[:MOST_LABELS])
        cleaned = pc.if_else(is_number, cleaned, None).cast(pa.float64())
    ends = (pc.index(cleaned, end).as_py() for end in pc.min_max(cleaned).values())
    return [*found, *(values[place : place + 1] for place in ends if place >= 0)]


@dataclass(frozen=True)
class Labels:
    """The label's column, as each piece's values and a place among them for each row."""

    values: pa.ChunkedArray  # A chunk for each piece.
    codes: list[np.ndarray]

    @classmethod
    def of(cls, answers: Iterable[Answer]) -> "Labels":
        each = list(answers)
        values = pa.chunked_array([one["values"] for one in each])
        return cls(values, [np.asarray(one["codes"]) for one in each])

    @property
    def repeats(self) -> np.ndarray:
        pairs = zip(self.codes, self.values.chunks, strict=True)
        return np.concatenate([np.bincount(codes, minlength=len(own)) for codes, own in pairs])

    def by_row(self, by_value: np.ndarray) -> np.ndarray:
        each = np.split(by_value, np.cumsum(list(map(len, self.values.chunks)))[:-1])
        return np.concatenate([own[codes] for own, codes in zip(each, self.codes, strict=True)])

    def first_rows(self, is_kept: np.ndarray) -> np.ndarray:
        """Of each value, among the rows whose value is kept."""
        found, start, done = np.zeros(len(self.values), dtype=int), 0, 0
        for codes, own in zip(self.codes, self.values.chunks, strict=True):
            codes = codes[is_kept[start:][codes]]
            places, rows = np.unique(codes, return_index=True)
            found[start + places.astype(int)] = done + rows
            start, done = start + len(own), done + len(codes)
        return found


def values(pieces: Pieces, names: list[str], categorical: list[str], piece: int) -> Answer:
    """Each column's distinct cells, with their first rows and whether train has them."""
    fates = fates_of(pieces, piece)
    found: dict[str, list[pa.Table]] = {name: [] for name in names}
    start = done = 0
    for batch in pieces.batches(piece, names):
        own, start = fates[start : start + len(batch)], start + len(batch)
        batch, is_train = batch.filter(own != UNLABELLED), own[own != UNLABELLED] == TRAIN
        for name in names:
            cells = batch[name].cast(pa.string()) if columns.is_text(batch[name]) else batch[name]
            rows = pa.table({"cell": cells, "row": done + np.arange(len(batch)), "train": is_train})
            if not pa.types.is_string(cells.type) and name not in categorical:
                rows = _spanning(rows.filter(is_train))
            found[name].append(_distinct([rows]))
        done += len(batch)
    each = ((at, _distinct(found[name])) for at, name in enumerate(names))
    answer = {f"{at} {key}": whole(table[key]) for at, table in each for key in table.column_names}
    return answer | {"rows": pa.array([done])}


def _spanning(dates: pa.Table) -> pa.Table:
    order = np.asarray(pc.sort_indices(dates["cell"]))[: len(dates) - dates["cell"].null_count]
    places = np.random.default_rng(0).integers(len(order) or 1, size=DATES)
    return dates.take(order[[0, -1, *places]] if len(order) else order)


def _distinct(each: list[pa.Table]) -> pa.Table:
    groups = pa.concat_tables(each).group_by("cell", use_threads=False)
    found = groups.aggregate([("row", "min"), ("train", "any")])
    return pa.table(
        [found[key] for key in ("cell", "row_min", "train_any")], ["cell", "row", "train"]
    )


def merged(answers: Iterable[Answer], names: list[str]) -> tuple[dict[str, pa.Table], set[str]]:
    """And the columns with too many. Of those, later pieces add only what is no number or date."""
    found: dict[str, list[pa.Table]] = {name: [] for name in names}
    crowded, done = set[str](), 0
    for answer in answers:
        for at, name in enumerate(names):
            table = pa.table({key: answer[f"{at} {key}"] for key in ("cell", "row", "train")})
            table = table.set_column(1, "row", pc.add(table["row"], done))
            if name in crowded and pa.types.is_string(table["cell"].type):
                cells = columns.cleaned(table["cell"])
                is_usual = pc.or_(columns.matches(cells, "number"), columns.matches(cells, "date"))
                found[name].append(table.filter(pc.invert(is_usual))[:DATES])
            elif name not in crowded:
                found[name].append(table)
                if sum(map(len, found[name][1:])) >= len(found[name][0]):
                    found[name] = [_distinct(found[name])]
                    crowded |= {name} if len(found[name][0]) > MOST_CATEGORIES else set()
        done += answer["rows"][0].as_py()
    whole_columns = {name: _distinct(each).sort_by("row") for name, each in found.items()}
    return whole_columns, {name for name in names if len(whole_columns[name]) > MOST_CATEGORIES}


def fates_of(pieces: Pieces, piece: int) -> np.ndarray:
    return np.asarray(pieces.desk.get(FATES, piece)[FATES])
