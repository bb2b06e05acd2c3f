"""Numbers as people write them: 1,234.5 and 1.234,5, with signs, currencies, percents and units."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data.meanings import Meaning
from coord.errors import InputError, quoted
from coord.portable import units
from coord.portable.units import DIGITS, MINUS, SPACES, Unit

_INFINITY_SIGN = r"\x{221e}"
_INFINITY = rf"(?i)^[+{MINUS}]?(inf|infinity|{_INFINITY_SIGN})$"
_NEGATIVE = f"[({MINUS}]"  # Accountants write -12 as (12).
_SEPARATOR = "("  # It joins the parts of a unit, since none of them can hold a bracket.


def symbols(cells: pa.Array) -> set[str]:
    """Return the currency signs, percent signs and opening brackets around the numbers."""
    affixes = _affixes(_parts(cells, units.NUMBER))
    characters = set("".join(pc.unique(affixes).drop_null().to_pylist()))
    return characters - set(f"+){MINUS}{SPACES}")


def plain_numbers(cells: pa.Array, decimal: str) -> pa.Array:
    """Return each cell as text like -1234.5, or null if it is no number with this decimal mark."""
    parts = _parts(cells, units.NUMBER)
    affixes = _affixes(parts)
    is_percent = pc.match_substring(affixes, "%")

    sign = pc.if_else(pc.match_substring_regex(affixes, _NEGATIVE), "-", "")
    digits = pc.replace_substring_regex(parts["digits"], rf"[^\d{decimal}]", "")
    digits = pc.replace_substring(digits, ",", ".")
    power = pc.if_else(is_percent, "e-2", parts["power"])
    numbers = pc.binary_join_element_wise(sign, digits, power, "")

    fits_mark = pc.match_substring_regex(parts["digits"], DIGITS[decimal])
    has_two_powers = pc.and_(is_percent, pc.not_equal(parts["power"], ""))
    numbers = pc.if_else(pc.and_not(fits_mark, has_two_powers), numbers, None)

    infinities = pc.if_else(pc.match_substring_regex(cells, f"^[{MINUS}]"), "-inf", "inf")
    return pc.if_else(pc.match_substring_regex(cells, _INFINITY), infinities, numbers)


def _parts(cells: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return what each named group of the pattern matches in each cell."""
    matches = pc.extract_regex(cells, pattern)
    return {group.name: pc.struct_field(matches, group.name) for group in matches.type}


def _affixes(parts: dict[str, pa.Array]) -> pa.Array:
    """Return what stands before and after each number's digits, as one string."""
    return pc.binary_join_element_wise(parts["before"], parts["after"], "")


class Amounts:
    """Cells that are taken apart into numbers and units.

    `units` lists the different units, with None for a cell that is a code, such as A12.
    `unit_index` has each cell's place in that list. `numbers` has each cell's number as it is
    written, ready for `plain_numbers`, or null for a code.
    """

    def __init__(self, cells: pa.Array) -> None:
        self.cells = cells
        # Taking cells apart is slow, and most columns have no more than a sign such as $ or %.
        is_number = pc.match_substring_regex(cells, units.NUMBER)
        if pc.all(is_number, min_count=0).as_py():
            signs = pc.replace_substring_regex(cells, f"[^{units.SYMBOLS}%]+", "")
            self._find_units(before="", gap="", after=signs)
            numbers = cells
        else:
            parts = _parts(cells, units.AMOUNT)
            self._find_units(parts["before"], parts["gap"], parts["after"])
            numbers = self._without_words(parts)
        is_code = np.array([unit is None for unit in self.units], dtype=bool)
        self.numbers = pc.if_else(is_code[self.unit_index], None, numbers)

    def _find_units(self, before: pa.Array | str, gap: pa.Array | str, after: pa.Array) -> None:
        """Look up each different spelling of a unit once."""
        joined = pc.binary_join_element_wise(before, gap, after, _SEPARATOR)
        spellings = joined.fill_null(2 * _SEPARATOR).dictionary_encode()
        self.unit_index = np.asarray(spellings.indices)
        self.units: list[Unit | None] = [
            units.unit_of(*spelling.split(_SEPARATOR))
            for spelling in spellings.dictionary.to_pylist()
        ]

    def _without_words(self, parts: dict[str, pa.Array]) -> pa.Array:
        """Return the cells without their units, except for a percent sign."""
        sign_of_unit = ["%" if unit and unit.name == "%" else "" for unit in self.units]
        percent = pa.array(sign_of_unit, pa.string()).take(self.unit_index)
        numbers = pc.binary_join_element_wise(
            parts["lead"], parts["number"], percent, parts["tail"], ""
        )
        return pc.coalesce(numbers, self.cells)  # What is no amount may still be an infinity.

    def in_unit(self, plain: pa.Array, name: str, meaning: Meaning) -> pa.Array:
        """Return the cells' `plain` numbers in the column's unit.

        A cell that does not convert for certain is refused.
        """
        numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_converted = np.zeros(len(numbers), dtype=bool)
        for index, unit in enumerate(self.units):
            has_unit = self.unit_index == index
            rows = np.flatnonzero(has_unit & ~np.isnan(numbers))
            if unit is None or not len(rows):
                continue
            nonzero_rows = rows[numbers[rows] != 0]
            are_zero = not len(nonzero_rows)
            factor = units.multiplier(unit, are_zero, meaning.unit, meaning.needs_unit)
            if factor is None:
                row = rows[0] if are_zero else nonzero_rows[0]
                raise wrong_unit(name, self.cells[row].as_py(), unit.name, meaning)
            if factor != 1:
                is_converted[rows] = True
                numbers = np.where(has_unit, numbers * factor, numbers)
        return pc.if_else(is_converted, pa.array(numbers).cast(pa.string()), plain)


def wrong_unit(name: str, cell: object, unit: str, meaning: Meaning) -> InputError:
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
