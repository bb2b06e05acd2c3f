"""The spellings that a column of text may have, and what its cells mean in each.

A spelling is a decimal mark, an order of a date's parts, or "time" for a time of day.
"""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.data.cell_types import Cells
from coord.data.readers import dates
from coord.data.readers.amounts import Amounts, plain_numbers
from coord.data.readers.request import Request
from coord.data.readers.zones import Times
from coord.portable import instants

DECIMAL_MARKS = frozenset({".", ","})
# Of two spellings that fit a column equally well, the earlier is taken.
KIND_OF_SPELLING: dict[str, Cells] = {
    ".": "number",
    ",": "number",
    **dict.fromkeys(dates.ORDERS, "date"),
    "time": "time",
}
TYPE_OF_KIND = {"number": pa.float64(), "date": pa.timestamp("us"), "time": pa.time64("us")}
# Among numbers or dates, these can only mean that there is none.
GAP = (
    r"(?i)^("
    r"[-\x{2013}\x{2014}]+|\."  # Dashes, or a full stop.
    r"|n[./]?a\.?|none|null|nan|nat|nil|missing"
    r"|\\N"  # As databases export a null.
    r"|#[A-Z/0]+[!?]"  # Excel's errors, such as #DIV/0!
    r")$"
)

_WHOLE_NUMBER = r"^-?\d+$"


@dataclass(frozen=True)
class Rules:
    """How one column may be read."""

    is_known: bool = False  # Whether train has shown what kind of cells the column holds.
    is_strict: bool = False  # Whether a number may have any unit, and a date may be a number.
    count: str | None = None  # How train wrote its dates as numbers.

    @classmethod
    def of(cls, name: str, request: Request) -> "Rules":
        meaning = request.meaning_of(name)
        return cls(
            is_known=request.kinds is not None,
            is_strict=meaning is not None,
            count=meaning.count if meaning else None,
        )


class Readings:
    """Distinct cells of text, and what they mean in each spelling."""

    def __init__(self, cells: pa.Array, rules: Rules) -> None:
        self.cells = cells
        self._rules = rules

    def in_spelling(self, spelling: str) -> pa.Array:
        """Return what the cells mean in this spelling, with null where they mean nothing.

        Numbers come as text like -1234.5, so that they keep every digit.
        """
        if spelling in DECIMAL_MARKS:
            return self._numbers(spelling)
        if spelling == "time":
            return dates.times_of_day(self.cells)
        if self._rules.is_strict:
            return pc.coalesce(self._written_dates[spelling], self._counted_dates.stamps)
        return self._written_dates[spelling]

    def times(self, order: str) -> Times:
        """Return the cells as dates with their offsets, whether they are written out or counted."""
        written = Times(self._written_dates[order], dates.offsets(self.cells))
        return written.filled_from(self._counted_dates)

    @cached_property
    def amounts(self) -> Amounts:
        cells = self.cells
        if self._rules.is_known:  # Booleans are 0 and 1 as text too.
            cells = pc.replace_substring_regex(cells, "(?i)^false$", "0")
            cells = pc.replace_substring_regex(cells, "(?i)^true$", "1")
        return Amounts(cells)

    @cached_property
    def are_plain(self) -> bool:
        """Whether every cell is a number like -1234.5."""
        return bool(pc.all(cell_types.matches(self.cells, "number"), min_count=0).as_py())

    @property
    def may_count_dates(self) -> bool:
        """Whether no cell has a sign, a unit or a thousands separator, which no date would."""
        return self.are_plain or self._all_match(instants.COUNTED)

    def _numbers(self, decimal: str) -> pa.Array:
        if not self.are_plain:
            without_units = self.amounts.numbers if self._rules.is_strict else self.cells
            return plain_numbers(without_units, decimal)
        if decimal == "." or self._all_match(_WHOLE_NUMBER):
            return self.cells
        return plain_numbers(self.cells, decimal)

    def _all_match(self, pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(self.cells, pattern), min_count=0).as_py())

    @cached_property
    def _written_dates(self) -> dict[str, pa.Array]:
        return dates.stamps(self.cells)

    @cached_property
    def _counted_dates(self) -> Times:
        is_count = pc.match_substring_regex(self.cells, instants.COUNTED)
        text = pc.replace_substring(pc.if_else(is_count, self.cells, None), ",", ".")
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return Times.of_numbers(numbers, self._rules.count)
