"""Find how a table spells its numbers and dates, and respell them one way.

A column takes the spelling that fits all of its cells. Where two fit and mean different values,
the study's key decides, then the table's other columns, then train. Failing those it is refused.
"""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns
from coord.data.meanings import Meaning
from coord.data.readers import conforming, counts, dates, plain, zones
from coord.data.readers.amounts import MANY
from coord.data.readers.evidence import GAP, KINDS, MARKS, TYPES, Evidence, Rules, Values
from coord.data.readers.request import Request
from coord.errors import InputError, located, quoted
from coord.portable.instants import UNIX_TICKS, UTC

# Where these are spent, a comma parts thousands.
_POINTED = {"$", "USD", "GBP", "INR", "Rs", "¥", "JPY", "CNY", "KRW", "AUD", "NZD", "HKD", "SGD"}


class Survey:
    """`add` every batch, `decide`, and then have each batch `respelt`.

    For train, `add_counts` may then find dates among the respelt numbers.
    """

    def __init__(self, name: str, request: Request) -> None:
        self._name, self._request = name, request
        self._evidence: dict[str, Evidence] = {}
        self._chosen: dict[str, str] = {}
        self._is_like_train = True  # No column has another decimal mark than it had there.

    def told(self, request: Request) -> "Survey":
        """One that has decided the same, for that request."""
        other = Survey(self._name, request)
        other._evidence, other._chosen = self._evidence, self._chosen
        return other

    def is_text(self, name: str, array: pa.ChunkedArray) -> bool:
        request = self._request
        kind = None if request.kinds is None else request.kinds.get(name, "text")
        is_kept = name in request.untouched or kind in ("text", "boolean", "duration")
        is_kept |= kind is None and name in request.codes
        return not is_kept and columns.is_text(array)

    def _values(self, name: str, array: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
        """Its distinct cells, and each without padding or null if it is missing."""
        cells = pc.unique(array.cast(pa.string()))
        return cells, self._blanked(name, columns.cleaned(cells))

    def _rules(self, name: str) -> Rules:
        meaning = self._request.meaning_of(name)
        is_known = self._request.kinds is not None
        return Rules(is_known, meaning is not None, meaning.count if meaning else None)

    def add(self, batch: pa.Table) -> None:
        kinds = self._request.kinds
        for name, array in zip(batch.column_names, batch.columns, strict=True):
            if self.is_text(name, array):
                possible = {s for s, kind in KINDS.items() if not kinds or kinds[name] == kind}
                evidence = self._evidence.setdefault(name, Evidence(possible, self._rules(name)))
                numbers = plain.numbers(array)
                is_plain = numbers is not None and numbers.null_count < len(numbers)
                if not (is_plain and evidence.add_plain(array, numbers)):
                    evidence.add(self._values(name, array)[1].drop_null())
            elif self._learns and name not in self._request.untouched:
                with located(self._name):
                    self._learn(name, zone=zones.of_type(name, array.type))

    def add_converted(self, has_point: dict[str, bool]) -> None:
        """Columns that are numbers already still show the table's decimal mark."""
        for name in filter(has_point.get, has_point):
            is_news = not self._evidence or self._request.decimal_of(name) == ","
            if is_news:
                self._evidence[name] = Evidence({"."}, values=1)

    @property
    def _learns(self) -> bool:
        return self._request.is_strict and self._request.kinds is None

    def _learn(self, name: str, **fields: Any) -> None:
        meanings = self._request.meanings
        if any(fields.values()):
            meanings[name] = meanings.get(name, Meaning()).model_copy(update=fields)

    def decide(self) -> None:
        request = self._request
        fitting = {name: evidence.fitting() for name, evidence in self._evidence.items()}
        label = self._evidence.get(request.label or "")
        is_marked = label and (label.symbols or label.units.is_marked)
        if label and is_marked and label.values < MANY and request.kinds is None:
            del fitting[str(request.label)]  # Classes such as 10% and 20% keep their names.
        certain = {name: spellings[0] for name, spellings in fitting.items() if len(spellings) == 1}
        for key, options in ("decimal", MARKS), ("dates", set(dates.ORDERS)):
            shown = set(certain.values()) & options
            only = min(shown) if len(shown) == 1 else None
            request.found[key] = getattr(request.given, key) or only
        self._is_like_train = all(request.decimal_of(n) in (None, s) for n, s in certain.items())
        with located(self._name):
            for name in filter(fitting.get, fitting):
                if self._learns:
                    self._learn_unit_or_zone(name, KINDS[fitting[name][0]])
                self._chosen[name] = self._settled(name, fitting[name])
                if self._learns:
                    self._learn_decimal(name, fitting[name])

    def _learn_unit_or_zone(self, name: str, kind: str) -> None:
        evidence, request = self._evidence[name], self._request
        if kind == "date":
            self._learn(name, zone=evidence.offsets.zone(name))
        if kind != "number":
            return
        meaning = evidence.units.meaning(name)
        self._learn(name, unit=meaning.unit, needs_unit=meaning.needs_unit)
        if meaning.unit == "%":
            request.note(f"Column {quoted(name)} holds percents: 12% is read as 0.12.")
        elif any(unit.is_worded for unit in evidence.units.counts):
            unit = f" in {quoted(meaning.unit)}" if meaning.unit else ""
            request.note(
                f"Column {quoted(name)} is read as numbers{unit}. data.categorical overrules that."
            )

    def _learn_decimal(self, name: str, spellings: list[str]) -> None:
        evidence, mark = self._evidence[name], self._chosen[name]
        is_shown = len(spellings) == 1 or (".", ",") in evidence.doubts
        if is_shown and (mark == "," or (mark == "." and not evidence.is_plain)):
            self._learn(name, decimal=mark)

    def _settled(self, name: str, spellings: list[str]) -> str:
        request, evidence = self._request, self._evidence[name]
        doubts = [value for pair, value in evidence.doubts.items() if set(pair) <= set(spellings)]
        if not doubts:
            return spellings[0]
        key, delimiter = "decimal" if "." in spellings else "dates", request.found.get("delimiter")
        has_trains_delimiter = delimiter == request.learnt.delimiter
        own = request.decimal_of(name)
        is_like_train = self._is_like_train and (has_trains_delimiter or not delimiter)
        if own and is_like_train and not request.given.decimal:
            return own
        shown = request.found[key]
        is_bare = (
            evidence.rules.is_strict and evidence.rules.is_known and columns.is_number(doubts[0])
        )
        seems_plain = (evidence.is_plain or is_bare) and own != ","
        if seems_plain and delimiter in (",", None) and not request.given.decimal:
            shown = "."  # Whatever its other columns hold, 1.234 in such a file is as it seems.
        learnt = getattr(request.learnt, key) if key == "dates" or has_trains_delimiter else None
        for spelling in shown, learnt if self._is_like_train or key == "dates" else None:
            if spelling in spellings:
                return str(spelling)
        # Values like 1.234 alone are common. Beside 987, and between semicolons, they are in doubt.
        if seems_plain and not (delimiter == ";" and evidence.has_hundreds):
            return "."
        is_pointed = evidence.units.names and evidence.units.names <= _POINTED
        if is_pointed and "," in doubts[0] and delimiter != ";":
            return "."
        marks = "have a decimal mark or a thousands separator"
        what = marks if key == "decimal" else f"be {' or '.join(spellings)}"
        raise InputError(
            f"column {quoted(name)}: {quoted(doubts[0])} may {what}. Set data.{key} "
            f"to {' or '.join(map(quoted, spellings))}, or list the column in data.categorical."
        )

    def may_count_dates(self, head: pa.Table) -> list[str]:
        """Return the columns of train whose numbers could be dates, by its first respelt rows."""
        request = self._request
        if not self._learns or request.is_sparse:
            return []
        others = {request.label, *request.untouched, *request.codes, *request.numeric}
        others |= {name for name, one in self._evidence.items() if not one.may_count_dates}
        pairs = zip(head.column_names, head.columns, strict=True)
        return [n for n, cells in pairs if n not in others and counts.is_worth_a_look(n, cells)]

    def add_counts(self, name: str, witnesses: np.ndarray) -> bool:
        """Take one of those columns for dates if its numbers are such, and say whether it is."""
        count = counts.count_of(name, witnesses, name == self._request.time)
        if count:
            zone = UTC if count in UNIX_TICKS else None
            self._request.meanings[name] = Meaning(count=count, zone=zone)
            self._request.note(
                f"Column {quoted(name)} is read as {counts.wording(count)}. data.keep leaves it "
                "as numbers."
            )
        return count is not None

    def respelt(self, batch: pa.Table) -> pa.Table:
        with located(self._name):
            arrays = list(map(self._respelt, batch.column_names, batch.columns))
        return pa.table(arrays, names=batch.column_names)

    def _respelt(self, name: str, array: pa.ChunkedArray) -> pa.ChunkedArray:
        spelling = self._chosen.get(name)
        if not spelling or not self.is_text(name, array):
            return self._conformed(name, array)
        evidence, kind = self._evidence[name], KINDS[spelling]
        stays_text = kind != "time" and (not self._request.typed or name == self._request.label)
        # With a stray cell in any batch it stays text in all, as it would if they were one.
        stays_text |= bool(evidence.misfits[spelling])
        if spelling == "." and not stays_text and (numbers := plain.numbers(array)) is not None:
            return self._conformed(name, numbers)
        cells, values = self._values(name, array)
        meant, meaning = self._meant(name, values, spelling), self._request.meaning_of(name)
        if stays_text:
            # What fits no spelling stays as it is, for an error to name.
            is_kept = columns.matches(values, kind) if spelling != "," else pc.is_null(values)
            meant = pc.coalesce(pc.if_else(is_kept, values, meant.cast(pa.string())), values)
            meant = pc.if_else(pc.match_substring_regex(values, GAP), None, meant)
        elif kind == "date" and meaning:
            meant = meant.cast(pa.timestamp("us", meaning.zone))
        else:
            meant = meant.cast(TYPES[kind])
        respelt = pa.chunked_array([self._blanked(name, meant)])
        if kind == "number" and meaning and meaning.count:
            respelt = conforming.conformed(name, respelt, self._request)
        return respelt.take(pc.index_in(array.cast(pa.string()), cells))

    def _meant(self, name: str, cells: pa.Array, spelling: str) -> pa.Array:
        """Return what the cells mean in that spelling, in train's unit or on its clock."""
        values, meaning = Values(cells, self._rules(name)), self._request.meaning_of(name)
        if meaning and KINDS[spelling] == "date":
            has_hours = name in self._request.with_hours
            return values.times(spelling).like_train(name, cells, meaning, has_hours)
        meant = values.readings({spelling})[spelling]
        if meaning and KINDS[spelling] == "number":
            return values.amounts.converted(meant, name, meaning)
        return meant

    def _conformed(self, name: str, array: pa.ChunkedArray) -> pa.ChunkedArray:
        blanked = self._blanked(name, array)
        conformed = conforming.conformed(name, blanked, self._request)
        # data.missing may list a date, and the table have its number.
        return conformed if conformed is blanked else self._blanked(name, conformed)

    def _blanked(self, name: str, array: pa.ChunkedArray) -> pa.ChunkedArray:
        """With null for the values in data.missing."""
        marks = [*self._request.missing, *self._request.missing_in.get(name, ())]
        if not marks or pa.types.is_temporal(array.type) != pa.types.is_timestamp(array.type):
            return array
        numbers = pa.array([float(mark) for mark in marks if columns.is_number(mark)], pa.float64())
        if not pa.types.is_floating(array.type):  # Widening 250.1 would change its digits.
            array = columns.cleaned(array, keep=columns.MISSING)
        if pa.types.is_string(array.type):
            as_numbers = pc.if_else(columns.matches(array, "number"), array, None).cast("float64")
            is_mark = pc.or_(pc.is_in(array, pa.array(marks)), pc.is_in(as_numbers, numbers))
        elif pa.types.is_timestamp(array.type):
            stamps = dates.stamps(pa.array(marks))["year-first"].drop_null()
            is_mark = pc.is_in(array.cast(stamps.type, safe=False), stamps)
        else:
            with contextlib.suppress(pa.ArrowException):
                is_mark = pc.is_in(array.cast(pa.float64(), safe=False), numbers)
                return array if array.type == pa.bool_() else pc.if_else(is_mark, None, array)
            return array
        return pc.if_else(is_mark, None, array)
