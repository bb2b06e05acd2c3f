"""Find how a table spells its numbers and dates.

A column takes the spelling that fits all of its cells. Where two fit and mean different values,
the study's key decides, then the table's other columns, then train. Failing those it is refused.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from coord.data import cell_types
from coord.data.meanings import Meaning
from coord.data.readers import counts, dates, respelling, zones
from coord.data.readers.evidence import Evidence
from coord.data.readers.readings import DECIMAL_MARKS, KIND_OF_SPELLING, Rules
from coord.data.readers.request import Request
from coord.data.readers.unit_tally import MANY
from coord.errors import InputError, located, quoted
from coord.portable.instants import UNIX_TICKS, UTC

# Where these are spent, a comma parts thousands.
_CURRENCIES_WITH_POINT = frozenset(
    {"$", "USD", "GBP", "INR", "Rs", "¥", "JPY", "CNY", "KRW", "AUD", "NZD", "HKD", "SGD"}
)


class Survey:
    """Chooses a spelling for each of a table's columns.

    `add` every batch, `decide`, and then have each batch `respelt`. For train, `add_counts` may
    then find dates among the respelt numbers.
    """

    def __init__(self, table_name: str, request: Request) -> None:
        self._table_name = table_name
        self._request = request
        self._evidence: dict[str, Evidence] = {}
        self._chosen: dict[str, str] = {}
        self._has_trains_marks = True  # No column has another decimal mark than it had in train.

    def told(self, request: Request) -> "Survey":
        """Return a survey that has decided the same, for another request."""
        survey = Survey(self._table_name, request)
        survey._evidence = self._evidence
        survey._chosen = self._chosen
        return survey

    def is_text(self, name: str, cells: pa.ChunkedArray) -> bool:
        """Tell whether a column is text that may spell numbers, dates or times."""
        request = self._request
        if name in request.untouched or not cell_types.is_text(cells):
            return False
        if request.kinds is None:
            return name not in request.codes
        return request.kinds.get(name) in ("number", "date", "time")

    def add(self, batch: pa.Table) -> None:
        for name, cells in zip(batch.column_names, batch.columns, strict=True):
            if self.is_text(name, cells):
                evidence = self._evidence_of(name)
                if not evidence.try_add_plain(cells):
                    _, values = respelling.distinct_cells(name, cells, self._request)
                    evidence.add(values.drop_null())
            elif self._learns_meanings and name not in self._request.untouched:
                with located(self._table_name):
                    self._learn(name, zone=zones.of_type(name, cells.type))

    def _evidence_of(self, name: str) -> Evidence:
        if name not in self._evidence:
            kinds = self._request.kinds
            possible = set(KIND_OF_SPELLING)
            if kinds:
                possible = {key for key, kind in KIND_OF_SPELLING.items() if kind == kinds[name]}
            self._evidence[name] = Evidence(possible, Rules.of(name, self._request))
        return self._evidence[name]

    def add_converted(self, has_point: dict[str, bool]) -> None:
        """Add the columns that `plain` has converted, which still show the table's decimal mark.

        One is enough to show it. Another is news only if it had a comma in train.
        """
        for name, shows_point in has_point.items():
            if not shows_point:
                continue
            if not self._evidence or self._request.decimal_of(name) == ",":
                self._evidence[name] = Evidence({"."}, value_count=1)

    def decide(self) -> None:
        """Choose each column's spelling, and for train record what its cells mean."""
        request = self._request
        candidates = {name: evidence.best_spellings() for name, evidence in self._evidence.items()}
        if request.label and self._has_named_classes(request.label):
            del candidates[request.label]

        certain = {name: best[0] for name, best in candidates.items() if len(best) == 1}
        shown = set(certain.values())
        request.found["decimal"] = request.given.decimal or _only_one(shown, DECIMAL_MARKS)
        request.found["dates"] = request.given.dates or _only_one(shown, dates.ORDERS)
        self._has_trains_marks = all(
            request.decimal_of(name) in (None, spelling) for name, spelling in certain.items()
        )

        with located(self._table_name):
            for name, spellings in candidates.items():
                if spellings:
                    self._decide_column(name, spellings)

    def _has_named_classes(self, label: str) -> bool:
        """Tell whether train's label has classes such as 10% and 20%, which keep their names."""
        evidence = self._evidence.get(label)
        if evidence is None or self._request.kinds is not None:
            return False
        has_marks = bool(evidence.symbols) or evidence.units.has_units
        return has_marks and evidence.value_count < MANY

    def _decide_column(self, name: str, spellings: list[str]) -> None:
        evidence = self._evidence[name]
        kind = KIND_OF_SPELLING[spellings[0]]
        if self._learns_meanings and kind == "date":
            self._learn(name, zone=evidence.offsets.zone(name))
        if self._learns_meanings and kind == "number":
            self._learn_unit(name)

        doubtful_cell = evidence.doubtful_cell(spellings)
        if doubtful_cell is None:
            spelling = spellings[0]
        elif kind == "number":
            spelling = self._choose_decimal_mark(name, doubtful_cell)
        else:
            spelling = self._choose_date_order(name, doubtful_cell, spellings)
        self._chosen[name] = spelling

        if self._learns_meanings and kind == "number":
            does_mark_matter = len(spellings) == 1 or doubtful_cell is not None
            is_plain = spelling == "." and evidence.is_plain
            if does_mark_matter and not is_plain:
                self._learn(name, decimal=spelling)

    def _choose_decimal_mark(self, name: str, cell: str) -> str:
        """Return the decimal mark of a column that fits both, as a `cell` like 1.234 does."""
        request = self._request
        if request.given.decimal:
            return request.given.decimal

        delimiter = request.found.get("delimiter")
        has_trains_delimiter = delimiter == request.learnt.delimiter
        trains_mark = request.decimal_of(name)
        if trains_mark and self._has_trains_marks and (has_trains_delimiter or not delimiter):
            return trains_mark

        evidence = self._evidence[name]
        is_held_to_train = evidence.rules.is_strict and evidence.rules.is_known
        is_bare = evidence.is_plain or (is_held_to_train and cell_types.is_number(cell))
        seems_plain = is_bare and trains_mark != ","
        if seems_plain and delimiter in (",", None):
            return "."  # Whatever its other columns hold, 1.234 in such a file is as it seems.
        if request.found["decimal"]:
            return str(request.found["decimal"])
        if request.learnt.decimal and self._has_trains_marks and has_trains_delimiter:
            return request.learnt.decimal

        # Values like 1.234 alone are common. Beside 987, and between semicolons, they are in doubt.
        if seems_plain and not (delimiter == ";" and evidence.has_hundreds):
            return "."
        units = evidence.units.names
        if units and units <= _CURRENCIES_WITH_POINT and "," in cell and delimiter != ";":
            return "."
        doubt = "have a decimal mark or a thousands separator"
        raise _ambiguous(name, cell, doubt, "decimal", [".", ","])

    def _choose_date_order(self, name: str, cell: str, orders: list[str]) -> str:
        """Return the order of a column that fits several, as a `cell` like 01/02/2024 does."""
        for order in self._request.found["dates"], self._request.learnt.dates:
            if order in orders:
                return str(order)
        raise _ambiguous(name, cell, f"be {' or '.join(orders)}", "dates", orders)

    @property
    def _learns_meanings(self) -> bool:
        return self._request.is_strict and self._request.kinds is None

    def _learn(self, name: str, **fields: Any) -> None:
        """Set these fields of the column's `Meaning`, unless all have their defaults."""
        meanings = self._request.meanings
        if any(fields.values()):
            meanings[name] = meanings.get(name, Meaning()).model_copy(update=fields)

    def _learn_unit(self, name: str) -> None:
        units = self._evidence[name].units
        meaning = units.meaning(name)
        self._learn(name, unit=meaning.unit, needs_unit=meaning.needs_unit)
        if meaning.unit == "%":
            self._request.note(f"Column {quoted(name)} holds percents: 12% is read as 0.12.")
        elif units.has_words:
            unit = f" in {quoted(meaning.unit)}" if meaning.unit else ""
            self._request.note(
                f"Column {quoted(name)} is read as numbers{unit}. data.categorical overrules that."
            )

    def may_count_dates(self, head: pa.Table) -> list[str]:
        """Return the columns of train whose numbers could be dates, by its first respelt rows."""
        request = self._request
        if not self._learns_meanings or request.is_sparse:
            return []
        ruled_out = {request.label, *request.untouched, *request.codes, *request.numeric}
        for name, evidence in self._evidence.items():
            if not evidence.may_count_dates:
                ruled_out.add(name)
        return [
            name
            for name, cells in zip(head.column_names, head.columns, strict=True)
            if name not in ruled_out and counts.is_worth_a_look(name, cells)
        ]

    def add_counts(self, name: str, witnesses: np.ndarray) -> bool:
        """Take one of those columns for dates if its numbers are such, and say whether it is."""
        request = self._request
        count = counts.count_of(name, witnesses, is_time=name == request.time)
        if count is None:
            return False
        request.meanings[name] = Meaning(count=count, zone=UTC if count in UNIX_TICKS else None)
        request.note(
            f"Column {quoted(name)} is read as {counts.wording(count)}. data.keep leaves it "
            "as numbers."
        )
        return True

    def respelt(self, batch: pa.Table) -> pa.Table:
        """Return the batch with its numbers and dates in one spelling, and held to train's."""
        with located(self._table_name):
            arrays = list(map(self._respelt_column, batch.column_names, batch.columns))
        return pa.table(arrays, names=batch.column_names)

    def _respelt_column(self, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        spelling = self._chosen.get(name)
        if spelling is None or not self.is_text(name, cells):
            return respelling.of_typed(name, cells, self._request)
        has_strays = self._evidence[name].misfits[spelling] > 0
        return respelling.of_text(name, cells, spelling, has_strays, self._request)


def _only_one(shown: set[str], options: Collection[str]) -> str | None:
    """Return the option that the table's columns show, if they show just one."""
    among = shown.intersection(options)
    return among.pop() if len(among) == 1 else None


def _ambiguous(name: str, cell: str, doubt: str, key: str, spellings: list[str]) -> InputError:
    options = " or ".join(map(quoted, spellings))
    return InputError(
        f"column {quoted(name)}: {quoted(cell)} may {doubt}. Set data.{key} to {options}, "
        "or list the column in data.categorical."
    )
