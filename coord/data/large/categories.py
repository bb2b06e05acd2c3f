"""The pass that finds the distinct cells of a large table's columns of text, codes and dates.

A column's cells are kept as a table of three columns: each "cell", its first "row" among the
labelled ones, and whether "train" has it, and not only the rows that are held out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.data.large import fates
from coord.data.large.passes import Answer, Passes, whole
from coord.data.large.pieces import Pieces

MOST = 1_000_000
DATES = 200  # So many show how a batch's dates vary.
ODD_CELLS = 200  # That each later piece adds to a column that has too many.
_FIELDS = "cell", "row", "train"


@dataclass(frozen=True)
class Categories:
    empty: pa.Table  # All features, with their types and no rows.
    distinct: dict[str, pa.Table]  # For those whose cells matter.

    def is_crowded(self, name: str) -> bool:
        return len(self.distinct[name]) > MOST

    def cells(self) -> dict[str, pa.ChunkedArray]:
        """Return each feature's distinct cells. One of plain numbers has only its type."""
        cells = {name: self.empty[name] for name in self.empty.column_names}
        return cells | {name: table["cell"] for name, table in self.distinct.items()}

    def trained_cells(self) -> dict[str, pa.ChunkedArray]:
        """Return the `cells` that are in rows that are trained on."""
        cells = self.cells()
        for name, table in self.distinct.items():
            cells[name] = table["cell"].filter(table["train"])
        return cells

    def first_rows(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(table["row"]) for name, table in self.distinct.items()}


def read(passes: Passes, train: Pieces, features: list[str], categorical: list[str]) -> Categories:
    empty = train.empty().select(features)
    names = [name for name in features if _has_categories(empty[name], name in categorical)]
    read_piece = partial(_read_piece, train, names, categorical)
    answers = passes.run("values", "Finding the categories", read_piece, len(train) if names else 0)
    return Categories(empty, _merged(answers, names))


def _has_categories(cells: pa.ChunkedArray, is_declared: bool) -> bool:
    """Say whether fitting a column's features takes more than its type."""
    if cell_types.is_text(cells) or cell_types.is_date(cells.type):
        return True
    return is_declared and not pa.types.is_nested(cells.type)


def _read_piece(train: Pieces, names: list[str], categorical: list[str], piece: int) -> Answer:
    piece_fates = fates.read(train, piece).by_row
    by_column: dict[str, list[pa.Table]] = {name: [] for name in names}
    start = 0
    labelled_rows = 0
    for batch in train.batches(piece, names):
        batch_fates = piece_fates[start : start + len(batch)]
        start += len(batch)
        is_labelled = batch_fates != fates.UNLABELLED
        labelled = batch.filter(is_labelled)
        is_train = batch_fates[is_labelled] == fates.TRAIN
        rows = labelled_rows + np.arange(len(labelled))
        labelled_rows += len(labelled)
        for name in names:
            cells = labelled[name]
            if cell_types.is_text(cells):
                cells = cells.cast(pa.string())
            table = pa.table([cells, rows, is_train], _FIELDS)
            if not pa.types.is_string(cells.type) and name not in categorical:
                table = _spanning(table.filter(is_train))
            by_column[name].append(_distinct([table]))
    answer = {"rows": pa.array([labelled_rows])}
    for place, name in enumerate(names):
        table = _distinct(by_column[name])
        answer |= {f"{place} {field}": whole(table[field]) for field in _FIELDS}
    return answer


def _spanning(dates: pa.Table) -> pa.Table:
    """Return the first date, the last, and some at random."""
    known = len(dates) - dates["cell"].null_count
    order = np.asarray(pc.sort_indices(dates["cell"]))[:known]
    if not known:
        return dates.take(order)
    places = np.random.default_rng(0).integers(known, size=DATES)
    return dates.take(order[[0, -1, *places]])


def _distinct(tables: list[pa.Table]) -> pa.Table:
    groups = pa.concat_tables(tables).group_by("cell", use_threads=False)
    merged = groups.aggregate([("row", "min"), ("train", "any")])
    return pa.table([merged["cell"], merged["row_min"], merged["train_any"]], _FIELDS)


def _merged(answers: Iterable[Answer], names: list[str]) -> dict[str, pa.Table]:
    by_column: dict[str, list[pa.Table]] = {name: [] for name in names}
    crowded = set()
    rows_before = 0
    for answer in answers:
        for place, name in enumerate(names):
            table = pa.table({field: answer[f"{place} {field}"] for field in _FIELDS})
            table = table.set_column(1, "row", pc.add(table["row"], rows_before))
            tables = by_column[name]
            if name in crowded:
                tables += _odd_cells(table)
                continue
            tables.append(table)
            # Merging only once the cells have doubled keeps the time in proportion to them.
            if sum(map(len, tables[1:])) >= len(tables[0]):
                by_column[name] = [_distinct(tables)]
                if len(by_column[name][0]) > MOST:
                    crowded.add(name)
        rows_before += answer["rows"][0].as_py()
    return {name: _distinct(tables).sort_by("row") for name, tables in by_column.items()}


def _odd_cells(table: pa.Table) -> list[pa.Table]:
    """Return some text that is no number or date, which alone can still change a column's kind."""
    if not pa.types.is_string(table["cell"].type):
        return []
    cells = cell_types.cleaned(table["cell"])
    is_usual = pc.or_(cell_types.matches(cells, "number"), cell_types.matches(cells, "date"))
    return [table.filter(pc.invert(is_usual))[:ODD_CELLS]]
