"""What one column's cells show of how they are spelt."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns
from coord.data.columns import Cells
from coord.data.readers import amounts, dates, plain, zones
from coord.data.readers.amounts import MANY
from coord.data.readers.zones import Times
from coord.portable import instants

STRAYS = 0.05  # Up to this share of values may fit no spelling, to be named in an error later.
MARKS = {".", ","}

KINDS: dict[str, Cells] = {".": "number", ",": "number"}
KINDS |= {**dict.fromkeys(dates.ORDERS, "date"), "time": "time"}
TYPES = {"number": pa.float64(), "date": pa.timestamp("us"), "time": pa.time64("us")}
# Among numbers or dates, these can only mean that there is none.
GAP = r"(?i)^([-\x{2013}\x{2014}]+|\.|n[./]?a\.?|none|null|nan|nat|nil|missing|\\N|#[A-Z/0]+[!?])$"


@dataclass(frozen=True)
class Rules:
    is_known: bool = False  # Whether train has shown what kind of cells the column holds.
    is_strict: bool = False  # Whether a number may have any unit, and a date may be a number.
    count: str | None = None  # How train wrote its dates as numbers.


class Values:
    """Distinct cells of text, and what they mean in each spelling."""

    def __init__(self, cells: pa.Array, rules: Rules) -> None:
        self.cells, self._rules = cells, rules

    @cached_property
    def are_plain(self) -> bool:
        return bool(pc.all(columns.matches(self.cells, "number"), min_count=0).as_py())

    @cached_property
    def amounts(self) -> amounts.Amounts:
        cells = self.cells
        if self._rules.is_known:  # Booleans are 0 and 1 as text too.
            cells = pc.replace_substring_regex(cells, "(?i)^false$", "0")
            cells = pc.replace_substring_regex(cells, "(?i)^true$", "1")
        return amounts.Amounts(cells)

    def readings(self, wanted: set[str]) -> dict[str, pa.Array]:
        """Return what they mean in each of those spellings, with null where they mean nothing."""
        found = {mark: self._numbers(mark) for mark in wanted & MARKS}
        found |= {order: self.stamps(order) for order in wanted & set(dates.ORDERS)}
        if "time" in wanted:
            found["time"] = dates.times(self.cells)
        return {spelling: found[spelling] for spelling in KINDS if spelling in wanted}

    def _numbers(self, mark: str) -> pa.Array:
        if self.are_plain and (mark == "." or self._are_all(r"^-?\d+$")):
            return self.cells
        has_units = self._rules.is_strict and not self.are_plain
        return amounts.plain(self.amounts.numbers if has_units else self.cells, mark)

    def _are_all(self, pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(self.cells, pattern), min_count=0).as_py())

    @property
    def may_count_dates(self) -> bool:
        return self._are_all(instants.COUNTED)

    def stamps(self, order: str) -> pa.Array:
        if not self._rules.is_strict:
            return self._spelt[order]
        return pc.coalesce(self._spelt[order], self._counted.stamps)

    def times(self, order: str) -> Times:
        return Times(self._spelt[order], dates.offsets(self.cells)).otherwise(self._counted)

    @cached_property
    def _spelt(self) -> dict[str, pa.Array]:
        return dates.stamps(self.cells)

    @cached_property
    def _counted(self) -> Times:
        is_count = pc.match_substring_regex(self.cells, instants.COUNTED)
        text = pc.replace_substring(pc.if_else(is_count, self.cells, None), ",", ".")
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return Times.of_numbers(numbers, self._rules.count)


@dataclass
class Evidence:
    possible: set[str]
    rules: Rules = field(default_factory=Rules)
    values: int = 0
    misfits: Counter[str] = field(default_factory=Counter)
    doubts: dict[tuple[str, str], str] = field(default_factory=dict)  # A value read two ways.
    symbols: set[str] = field(default_factory=set)  # Unless the rules are strict.
    units: amounts.Tally = field(default_factory=amounts.Tally)  # If they are, and so is the next.
    offsets: zones.Tally = field(default_factory=zones.Tally)
    has_gaps: bool = False
    has_hundreds: bool = False
    is_plain: bool = True
    may_count_dates: bool = True

    def add_plain(self, array: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
        """False if they must be looked at one by one after all."""
        if "." not in self.possible or (not self.rules.is_known and columns.has_codes(array)):
            return False
        pointed = array.filter(pc.match_substring(array, "."))
        first = pointed[: plain.WITNESSES]
        if len(first) and pc.all(pc.match_substring_regex(first, plain.GROUPED)).as_py():
            return False
        self.possible &= {"."} if len(pointed) else MARKS
        self.values += pc.count_distinct(numbers[:1000]).as_py()
        self.units.add_bare(pc.unique(array[:1000]))
        return True

    def add(self, cells: pa.Array) -> None:
        is_gap = pc.match_substring_regex(cells, GAP)
        self.has_gaps |= bool(pc.any(is_gap).as_py())
        cells = cells.filter(pc.invert(is_gap))
        if not len(cells):
            return
        self._rule_out(cells)
        values = Values(cells, self.rules)
        readings = values.readings(self.possible)
        self.values += len(cells)
        self.misfits.update({spelling: one.null_count for spelling, one in readings.items()})
        for pair in (".", ","), *pairwise([*dates.ORDERS, dates.ORDERS[0]]):
            if pair not in self.doubts and set(pair) <= set(readings):
                first, second = (readings[one].cast(TYPES[KINDS[one]]) for one in pair)
                if (place := pc.index(pc.not_equal(first, second), True).as_py()) >= 0:
                    self.doubts[pair] = cells[place].as_py()
        self.is_plain &= "." in readings and values.are_plain
        self.has_hundreds |= bool(pc.any(pc.match_substring_regex(cells, r"^\d{3}$")).as_py())
        if not self.rules.is_strict and self.possible & MARKS:
            self.symbols |= amounts.symbols(cells)
        if self.rules.is_strict and not self.rules.is_known:
            self._add_meanings(values)

    def _rule_out(self, cells: pa.Array) -> None:
        is_known = self.rules.is_known
        has_digits = pc.any(pc.match_substring_regex(cells, r"(?i)\d|inf")).as_py()
        if not is_known and (columns.has_codes(cells) or not has_digits):
            self.possible.clear()
        elif len(cells) > 400:  # Most spellings are ruled out by a sample.
            sample = Values(cells.take(list(range(0, len(cells), len(cells) // 200))), self.rules)
            misfits = {s: r.null_count for s, r in sample.readings(self.possible).items()}
            most = min(misfits.values(), default=0) if is_known else 50
            self.possible = {spelling for spelling, count in misfits.items() if count <= most}

    def _add_meanings(self, values: Values) -> None:
        if self.possible & MARKS:
            self.units.add(values.amounts)
            self.may_count_dates &= values.are_plain or values.may_count_dates
        orders = [order for order in dates.ORDERS if order in self.possible]
        if orders:
            self.offsets.add(values.cells, values.times(min(orders, key=self.misfits.__getitem__)))

    def fitting(self) -> list[str]:
        """The spellings that fit best, all of one kind."""
        is_known = self.rules.is_known
        possible = self.possible if is_known or self.units.are_amounts() else self.possible - MARKS
        least = min((self.misfits[spelling] for spelling in possible), default=0)
        best = [s for s in KINDS if s in possible and self.misfits[s] == least]
        allowed = STRAYS * self.values if self.values >= MANY else 0
        is_text = least > allowed or (self.has_gaps and self.values < MANY) or not self.values
        if not best or (is_text and not is_known) or len(self.symbols - {"("}) > 1:
            return []
        return [spelling for spelling in best if KINDS[spelling] == KINDS[best[0]]]
