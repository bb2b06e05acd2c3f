"""Numbers as people write them: 1,234.5 and 1.234,5, with signs, currencies, percents and units."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns
from coord.data.meanings import Meaning
from coord.errors import InputError, quoted
from coord.portable import units
from coord.portable.units import DIGITS, MINUS, SPACES, Unit

HANDFUL = 6  # So few values, such as "36 months" and "60 months", are categories.
MANY = 20  # With this many, one word after every number is a unit, whatever the word.

_INFINITE = rf"(?i)^[+{MINUS}]?(inf|infinity|\x{{221e}})$"


def _parts(values: pa.Array, pattern: str = units.NUMBER) -> dict[str, pa.Array]:
    found = pc.extract_regex(values, pattern)
    return {part.name: pc.struct_field(found, part.name) for part in found.type}


def symbols(values: pa.Array) -> set[str]:
    """The currencies, percent signs and brackets among them."""
    parts = _parts(values)
    around = pc.unique(pc.binary_join_element_wise(parts["before"], parts["after"], ""))
    return set("".join(filter(None, around.to_pylist()))) - {*f"+){MINUS}{SPACES}"}


def plain(values: pa.Array, decimal: str) -> pa.Array:
    """Each as -1234.5, or null if it is no number with this decimal mark."""
    parts = _parts(values)
    around = pc.binary_join_element_wise(parts["before"], parts["after"], "")
    sign = pc.if_else(pc.match_substring_regex(around, f"[({MINUS}]"), "-", "")
    digits = pc.replace_substring_regex(parts["digits"], rf"[^\d{decimal}]", "")
    is_percent = pc.match_substring(around, "%")
    power = pc.if_else(is_percent, "e-2", parts["power"])
    text = pc.binary_join_element_wise(sign, pc.replace_substring(digits, ",", "."), power, "")
    fits = pc.match_substring_regex(parts["digits"], DIGITS[decimal])
    fits = pc.and_not(fits, pc.and_(is_percent, pc.not_equal(parts["power"], "")))
    infinity = pc.if_else(pc.match_substring_regex(values, f"^[{MINUS}]"), "-inf", "inf")
    is_infinite = pc.match_substring_regex(values, _INFINITE)
    return pc.if_else(is_infinite, infinity, pc.if_else(fits, text, None))


class Amounts:
    """Cells that are taken apart into numbers and units."""

    def __init__(self, cells: pa.Array) -> None:
        self.cells = cells
        # Taking cells apart is slow, and most columns have no more than a sign such as $ or %.
        is_number = pc.match_substring_regex(cells, units.NUMBER)
        if pc.all(is_number, min_count=0).as_py():
            signs = pc.replace_substring_regex(cells, f"[^{units.SYMBOLS}%]+", "")
            self._find_units(pc.binary_join_element_wise("", "", signs, "("))
            numbers = cells
        else:
            numbers = self._taken_apart()
        is_code = np.array([unit is None for unit in self.units], dtype=bool)[self.places]
        self.numbers = pc.if_else(is_code, None, numbers)  # As they are written, for `plain`.

    def _find_units(self, around: pa.Array) -> None:
        """`around` has the arguments of `unit_of` for each cell, with a bracket between them."""
        found = around.fill_null("((").dictionary_encode()
        self.places = np.asarray(found.indices)
        self.units = [units.unit_of(*one.split("(")) for one in found.dictionary.to_pylist()]

    def _taken_apart(self) -> pa.Array:
        parts = _parts(self.cells, units.AMOUNT)
        around = parts["before"], parts["gap"], parts["after"]
        self._find_units(pc.binary_join_element_wise(*around, "("))
        percents = ["%" if unit and unit.name == "%" else "" for unit in self.units]
        percent = pa.array(percents, pa.string()).take(self.places)
        number = parts["lead"], parts["number"], percent, parts["tail"]
        # What is no amount may still be an infinity.
        return pc.coalesce(pc.binary_join_element_wise(*number, ""), self.cells)

    def converted(self, plain_numbers: pa.Array, name: str, meaning: Meaning) -> pa.Array:
        """Return the numbers in the column's unit. A cell that is not certainly so is refused."""
        numbers = plain_numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_changed = np.zeros(len(numbers), dtype=bool)
        for place, unit in enumerate(self.units):
            rows = np.flatnonzero((self.places == place) & ~np.isnan(numbers))
            if not unit or not len(rows):
                continue
            nonzero = rows[numbers[rows] != 0]
            factor = units.multiplier(unit, not len(nonzero), meaning.unit, meaning.needs_unit)
            if factor is None:
                row = nonzero[0] if len(nonzero) else rows[0]
                raise refusal(name, self.cells[row].as_py(), unit.name, meaning)
            if factor != 1:
                is_changed[rows] = True
                numbers = np.where(self.places == place, numbers * factor, numbers)
        return pc.if_else(is_changed, pa.array(numbers).cast(pa.string()), plain_numbers)


def refusal(name: str, cell: object, unit: str, meaning: Meaning) -> InputError:
    """Return the error for a cell whose unit, or lack of one, is not that of train."""
    start = f"column {quoted(name)} holds {quoted(cell)}"
    if not meaning.unit:
        return InputError(
            f"{start}, and train has bare numbers there. Write it on train's scale, without "
            f"{quoted(unit)}."
        )
    if unit:
        return InputError(f"{start}, and train is in {quoted(meaning.unit)}. Convert it to that.")
    if meaning.unit == "%":
        return InputError(
            f"{start}, which may be a fraction or a percent, and train has percents. Write it "
            "with its sign, as in 12%."
        )
    return InputError(
        f"{start}, and train has several units there. Give it one, such as {quoted(meaning.unit)}."
    )


@dataclass
class Tally:
    """The units among a column's values, which decide whether they are amounts."""

    counts: Counter[Unit] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # By unit. A bare one is not 0.
    distinct: set[str] = field(default_factory=set)  # Up to MANY.
    has_codes: bool = False

    def add(self, found: Amounts) -> None:
        is_nonzero = np.asarray(pc.match_substring_regex(found.numbers, "[1-9]").fill_null(False))
        has_digit = np.asarray(pc.match_substring_regex(found.numbers, r"^\PL*\d").fill_null(False))
        counts = np.bincount(found.places[has_digit], minlength=len(found.units))
        for place in np.argsort(-counts, kind="stable")[: 2 * MANY].tolist():
            unit = found.units[place]
            if not unit or not counts[place]:
                continue
            self.counts[unit] += int(counts[place])
            rows = np.flatnonzero((found.places == place) & (is_nonzero | bool(unit.name)))
            if len(rows):
                self.examples.setdefault(unit.name, found.cells[rows[0]].as_py())
        self._see(found.cells)
        self.has_codes |= columns.has_codes(found.numbers)

    def add_bare(self, cells: pa.Array) -> None:
        self.counts[Unit("")] += len(cells)
        nonzero = cells.filter(pc.match_substring_regex(cells, "[1-9]"))
        if len(nonzero):
            self.examples.setdefault("", nonzero[0].as_py())
        self._see(cells)

    def _see(self, cells: pa.Array) -> None:
        if len(self.distinct) < MANY:
            self.distinct.update(cells[:MANY].to_pylist())

    @property
    def names(self) -> set[str]:
        return {unit.name for unit in self.counts} - {""}

    @property
    def is_marked(self) -> bool:
        return any(unit != Unit("") for unit in self.counts)

    @property
    def _lacks_percent_signs(self) -> bool:
        return "%" in self.names and "" in self.examples

    def are_amounts(self) -> bool:
        """Tell amounts from codes, addresses and a handful of categories."""
        is_worded = any(unit.is_worded for unit in self.counts)
        if not is_worded and len(self.names) <= 1 and not self._lacks_percent_signs:
            return True
        if len(self.distinct) <= HANDFUL or (is_worded and self.has_codes):
            return False
        if all(unit.is_known for unit in self.counts):
            return True
        total = self.counts.total()
        known = sum(count for unit, count in self.counts.items() if unit.is_known and unit.name)
        named = sum(count for unit, count in self.counts.items() if unit.name)
        is_one_word = len(self.names) == 1 and len(self.distinct) >= MANY
        return known >= total / 2 or (is_one_word and named >= total / 2)

    def meaning(self, name: str) -> Meaning:
        """Return the unit of a column of amounts. If they have no common one, it is refused."""
        if not self.names:
            return Meaning()
        unit = units.common(self.names)
        is_mixed = unit is not None and any(units.factor(one, unit) != 1 for one in self.names)
        needs_unit = is_mixed or unit == "%"
        if unit is not None and not (needs_unit and "" in self.examples):
            return Meaning(unit=unit, needs_unit=needs_unit)
        first = max(self.names, key=lambda one: (self._count(one), one))
        apart = [one for one in sorted(self.names) if not units.common({first, one})]
        second = self.examples[apart[0]] if apart else self.examples.get("")
        if second is None:
            second = self.examples[min(self.names - {first})]
        raise InputError(
            f"column {quoted(name)} holds both {quoted(self.examples[first])} and "
            f"{quoted(second)}, which do not convert for certain. Write all its cells in one "
            f'unit, or, if they are categories, set "categorical": [{quoted(name)}] under data.'
        )

    def _count(self, name: str) -> int:
        return sum(count for unit, count in self.counts.items() if unit.name == name)
