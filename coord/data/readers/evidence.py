"""What one column's cells show of how they are spelt."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.data.readers import amounts, dates, plain
from coord.data.readers.readings import (
    DECIMAL_MARKS,
    GAP,
    KIND_OF_SPELLING,
    TYPE_OF_KIND,
    Readings,
    Rules,
)
from coord.data.readers.unit_tally import MANY, UnitTally
from coord.data.readers.zones import OffsetTally

STRAY_SHARE = 0.05  # This share of values may fit no spelling, to be named in an error later.
SAMPLE_CELLS = 200  # A sample of about this size rules most spellings out.
MOST_SAMPLE_MISFITS = 50
PLAIN_CELLS_COUNTED = 1000  # Of a batch of plain numbers.

# The spellings that can give one cell two different values.
_RIVALS = (
    (".", ","),
    ("day-first", "month-first"),
    ("month-first", "year-first"),
    ("year-first", "day-first"),
)
_DIGIT_OR_INFINITY = r"(?i)\d|inf"
_THREE_DIGITS = r"^\d{3}$"


@dataclass
class Evidence:
    possible: set[str]  # The spellings that are not yet ruled out.
    rules: Rules = field(default_factory=Rules)
    value_count: int = 0  # The distinct cells of each batch, added up.
    misfits: Counter[str] = field(default_factory=Counter)  # Those that each spelling cannot read.
    # For two spellings, a cell that they read differently.
    doubts: dict[tuple[str, str], str] = field(default_factory=dict)
    has_gaps: bool = False
    has_hundreds: bool = False  # Some cell is a number like 987.
    is_plain: bool = True  # Every cell is a number like -1234.5.
    # This is gathered unless the rules are strict,
    symbols: set[str] = field(default_factory=set)
    # and these are if they are, from train.
    units: UnitTally = field(default_factory=UnitTally)
    offsets: OffsetTally = field(default_factory=OffsetTally)
    may_count_dates: bool = True

    def try_add_plain(self, cells: pa.ChunkedArray) -> bool:
        """Add a batch quickly if it is all plain numbers, and return whether it was."""
        numbers = plain.numbers(cells)
        if numbers is None or numbers.null_count == len(numbers) or "." not in self.possible:
            return False
        if not self.rules.is_known and cell_types.has_codes(cells):
            return False
        with_point = cells.filter(pc.match_substring(cells, "."))
        if len(with_point):
            witnesses = with_point[: plain.WITNESSES]
            if pc.all(pc.match_substring_regex(witnesses, plain.GROUPED)).as_py():
                return False
            self.possible = {"."}
        else:
            self.possible &= DECIMAL_MARKS
        self.value_count += pc.count_distinct(numbers[:PLAIN_CELLS_COUNTED]).as_py()
        self.units.add_bare(pc.unique(cells[:PLAIN_CELLS_COUNTED]))
        return True

    def add(self, cells: pa.Array) -> None:
        """Add a batch's distinct cells, without the missing ones."""
        is_gap = pc.match_substring_regex(cells, GAP)
        self.has_gaps |= bool(pc.any(is_gap).as_py())
        cells = cells.filter(pc.invert(is_gap))
        if not len(cells):
            return
        self._rule_out(cells)
        readings = Readings(cells, self.rules)
        meant = {spelling: readings.in_spelling(spelling) for spelling in self.possible}
        self.value_count += len(cells)
        for spelling, values in meant.items():
            self.misfits[spelling] += values.null_count
        self._add_doubts(cells, meant)
        self.is_plain &= "." in self.possible and readings.are_plain
        self.has_hundreds |= _any_match(cells, _THREE_DIGITS)
        if not self.rules.is_strict and self.possible & DECIMAL_MARKS:
            self.symbols |= amounts.symbols(cells)
        if self.rules.is_strict and not self.rules.is_known:
            self._add_units_and_offsets(readings)

    def _rule_out(self, cells: pa.Array) -> None:
        """Drop the spellings that plainly do not fit, before all the cells are read in each."""
        is_known = self.rules.is_known
        if not is_known and (
            cell_types.has_codes(cells) or not _any_match(cells, _DIGIT_OR_INFINITY)
        ):
            self.possible.clear()
            return
        if len(cells) <= 2 * SAMPLE_CELLS:
            return
        rows = list(range(0, len(cells), len(cells) // SAMPLE_CELLS))
        sample = Readings(cells.take(rows), self.rules)
        misfits = {spelling: sample.in_spelling(spelling).null_count for spelling in self.possible}
        # A column whose kind is known must keep some spelling.
        allowed = min(misfits.values(), default=0) if is_known else MOST_SAMPLE_MISFITS
        self.possible = {spelling for spelling, count in misfits.items() if count <= allowed}

    def _add_doubts(self, cells: pa.Array, meant: dict[str, pa.Array]) -> None:
        for first, second in _RIVALS:
            if (first, second) in self.doubts or first not in meant or second not in meant:
                continue
            data_type = TYPE_OF_KIND[KIND_OF_SPELLING[first]]
            differs = pc.not_equal(meant[first].cast(data_type), meant[second].cast(data_type))
            row = pc.index(differs, True).as_py()
            if row >= 0:
                self.doubts[first, second] = cells[row].as_py()

    def _add_units_and_offsets(self, readings: Readings) -> None:
        if self.possible & DECIMAL_MARKS:
            self.units.add(readings.amounts)
            self.may_count_dates &= readings.may_count_dates
        orders = [order for order in dates.ORDERS if order in self.possible]
        if orders:
            best_order = min(orders, key=lambda order: self.misfits[order])
            self.offsets.add(readings.cells, readings.times(best_order))

    def best_spellings(self) -> list[str]:
        """Return the spellings that fit best, all of one kind. For a column of text it is empty."""
        possible = [spelling for spelling in KIND_OF_SPELLING if spelling in self.possible]
        if not self.rules.is_known and not self.units.are_amounts():
            possible = [spelling for spelling in possible if spelling not in DECIMAL_MARKS]
        has_mixed_symbols = len(self.symbols - {"("}) > 1
        if not possible or has_mixed_symbols:
            return []
        fewest = min(self.misfits[spelling] for spelling in possible)
        if not self.rules.is_known and self._is_text(fewest):
            return []
        best = [spelling for spelling in possible if self.misfits[spelling] == fewest]
        kind = KIND_OF_SPELLING[best[0]]
        return [spelling for spelling in best if KIND_OF_SPELLING[spelling] == kind]

    def _is_text(self, misfits: int) -> bool:
        if self.value_count >= MANY:
            return misfits > STRAY_SHARE * self.value_count
        # Among few values, a word such as "none" is as likely a category as a gap.
        return misfits > 0 or self.has_gaps or not self.value_count

    def doubtful_cell(self, spellings: list[str]) -> str | None:
        """Return a cell that two of these spellings read differently, if there is one."""
        for rivals, cell in self.doubts.items():
            if set(rivals) <= set(spellings):
                return cell
        return None


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
