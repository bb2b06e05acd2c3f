"""Count the units in a column of train, to tell amounts from codes and to choose one unit."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.data.meanings import Meaning
from coord.data.readers.amounts import Amounts
from coord.errors import InputError, quoted
from coord.portable import units
from coord.portable.units import Unit

HANDFUL = 6  # So few values, such as "36 months" and "60 months", are categories.
MANY = 20  # With this many, one word after every number is a unit, whatever the word.
MOST_UNITS = 2 * MANY  # Only a batch's commonest units are counted.

_NO_UNIT = Unit("")
_NONZERO = "[1-9]"
_DIGIT_BEFORE_ANY_LETTER = r"^\PL*\d"


@dataclass
class UnitTally:
    """The units among a column's values."""

    counts: Counter[Unit] = field(default_factory=Counter)
    # A cell for each unit's name. That for "" is a bare number other than 0, which fits any unit.
    examples: dict[str, str] = field(default_factory=dict)
    distinct: set[str] = field(default_factory=set)  # It stops growing once it has MANY.
    has_codes: bool = False

    def add(self, amounts: Amounts) -> None:
        is_nonzero = _matches(amounts.numbers, _NONZERO)
        is_number = _matches(amounts.numbers, _DIGIT_BEFORE_ANY_LETTER)
        counts = np.bincount(amounts.unit_index[is_number], minlength=len(amounts.units))
        commonest = np.argsort(-counts, kind="stable")[:MOST_UNITS]
        for index in commonest.tolist():
            unit = amounts.units[index]
            if unit is None or not counts[index]:
                continue
            self.counts[unit] += int(counts[index])
            is_example = amounts.unit_index == index
            if not unit.name:
                is_example &= is_nonzero
            rows = np.flatnonzero(is_example)
            if len(rows):
                self.examples.setdefault(unit.name, amounts.cells[rows[0]].as_py())
        self._add_distinct(amounts.cells)
        self.has_codes |= cell_types.has_codes(amounts.numbers)

    def add_bare(self, cells: pa.Array) -> None:
        """Count cells that are known to be numbers without a unit."""
        self.counts[_NO_UNIT] += len(cells)
        nonzero = cells.filter(pc.match_substring_regex(cells, _NONZERO))
        if len(nonzero):
            self.examples.setdefault("", nonzero[0].as_py())
        self._add_distinct(cells)

    def _add_distinct(self, cells: pa.Array) -> None:
        if len(self.distinct) < MANY:
            self.distinct.update(cells[:MANY].to_pylist())

    @property
    def names(self) -> set[str]:
        return {unit.name for unit in self.counts if unit.name}

    @property
    def has_units(self) -> bool:
        """Whether some value is more than a bare number."""
        return any(unit != _NO_UNIT for unit in self.counts)

    @property
    def has_words(self) -> bool:
        """Whether some unit is written with letters, as a code would be."""
        return any(unit.is_worded for unit in self.counts)

    @property
    def _has_bare_numbers(self) -> bool:
        return "" in self.examples

    def are_amounts(self) -> bool:
        """Tell amounts from codes, addresses and a handful of categories."""
        lacks_percent_signs = "%" in self.names and self._has_bare_numbers
        if not self.has_words and len(self.names) <= 1 and not lacks_percent_signs:
            return True
        if len(self.distinct) <= HANDFUL or (self.has_words and self.has_codes):
            return False
        if all(unit.is_known for unit in self.counts):
            return True
        half = self.counts.total() / 2
        named = {unit: count for unit, count in self.counts.items() if unit.name}
        known = sum(count for unit, count in named.items() if unit.is_known)
        if known >= half:
            return True
        is_one_word = len(self.names) == 1 and len(self.distinct) >= MANY
        return is_one_word and sum(named.values()) >= half

    def meaning(self, column: str) -> Meaning:
        """Return the unit of a column of amounts. If they have no common one, it is refused."""
        if not self.names:
            return Meaning()
        unit = units.common(self.names)
        if unit is None:
            raise self._mixed_units(column)
        is_mixed = any(units.factor(name, unit) != 1 for name in self.names)
        needs_unit = is_mixed or unit == "%"
        if needs_unit and self._has_bare_numbers:
            raise self._mixed_units(column)
        return Meaning(unit=unit, needs_unit=needs_unit)

    def _mixed_units(self, column: str) -> InputError:
        """Return an error that shows a cell in the commonest unit, and one that is at odds."""
        commonest = max(self.names, key=lambda name: (self._count_of(name), name))
        unrelated = [name for name in self.names if not units.common({commonest, name})]
        if unrelated:
            other = min(unrelated)
        elif self._has_bare_numbers:
            other = ""
        else:
            other = min(self.names - {commonest})
        return InputError(
            f"column {quoted(column)} holds both {quoted(self.examples[commonest])} and "
            f"{quoted(self.examples[other])}, which do not convert for certain. Write all its "
            "cells in one unit, or, if they are categories, "
            f'set "categorical": [{quoted(column)}] under data.'
        )

    def _count_of(self, name: str) -> int:
        return sum(count for unit, count in self.counts.items() if unit.name == name)


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))
