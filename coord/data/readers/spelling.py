"""Find how a table spells its numbers and dates, and respell them one way.

A column takes the spelling that fits all of its cells. Where two fit and mean different values,
the study's key decides, then the table's other columns, then train. Failing those it is refused.
"""

import contextlib
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns
from coord.data.columns import Cells
from coord.data.readers import amounts, dates, plain
from coord.data.readers.request import Request
from coord.errors import InputError, quoted

MANY = 20  # With this many values, a column is not a handful of categories.
STRAYS = 0.05  # Up to this share of values may fit no spelling, to be named in an error later.

_KINDS: dict[str, Cells] = {".": "number", ",": "number"}
_KINDS |= {**dict.fromkeys(dates.ORDERS, "date"), "time": "time"}
_TYPES = {"number": pa.float64(), "date": pa.timestamp("us"), "time": pa.time64("us")}
# Among numbers or dates, these can only mean that there is none.
_GAP = r"(?i)^([-\x{2013}\x{2014}]+|\.|n[./]?a\.?|none|null|nan|nat|nil|missing|\\N|#[A-Z/0]+[!?])$"


def _readings(values: pa.Array, wanted: set[str]) -> dict[str, pa.Array]:
    """For each spelling, what the values mean in it. Null where they mean nothing."""
    found = {}
    if "." in wanted:
        is_plain = pc.all(columns.matches(values, "number"), min_count=0).as_py()
        found["."] = values if is_plain else amounts.plain(values, ".")
    if "," in wanted:
        is_whole = pc.all(pc.match_substring_regex(values, r"^-?\d+$"), min_count=0).as_py()
        found[","] = values if is_whole else amounts.plain(values, ",")
    if wanted & set(dates.ORDERS):
        found |= dates.stamps(values)
    if "time" in wanted:
        found["time"] = dates.times(values)
    return {spelling: found[spelling] for spelling in _KINDS if spelling in wanted}


@dataclass
class _Evidence:
    possible: set[str]
    values: int = 0
    misfits: Counter[str] = field(default_factory=Counter)
    doubts: dict[tuple[str, str], str] = field(default_factory=dict)  # A value read two ways.
    symbols: set[str] = field(default_factory=set)
    has_gaps: bool = False
    has_hundreds: bool = False
    is_plain: bool = True

    def add_plain(self, array: pa.ChunkedArray, numbers: pa.ChunkedArray, is_known: bool) -> bool:
        """False if they must be looked at one by one after all."""
        if "." not in self.possible or (not is_known and columns.has_codes(array)):
            return False
        pointed = array.filter(pc.match_substring(array, "."))
        first = pointed[: plain.WITNESSES]
        if len(first) and pc.all(pc.match_substring_regex(first, plain.GROUPED)).as_py():
            return False
        self.possible &= {"."} if len(pointed) else {".", ","}
        self.values += pc.count_distinct(numbers[:1000]).as_py()
        return True

    def add(self, values: pa.Array, is_known: bool) -> None:
        is_gap = pc.match_substring_regex(values, _GAP)
        self.has_gaps |= bool(pc.any(is_gap).as_py())
        values = values.filter(pc.invert(is_gap))
        if not is_known and columns.has_codes(values):
            self.possible.clear()
        if not len(values):
            return
        if not is_known and not pc.any(pc.match_substring_regex(values, r"(?i)\d|inf")).as_py():
            self.possible.clear()
        elif len(values) > 400:  # Most spellings are ruled out by a sample.
            sample = values.take(list(range(0, len(values), len(values) // 200)))
            misfits = {s: r.null_count for s, r in _readings(sample, self.possible).items()}
            most = max(min(misfits.values(), default=0), 0) if is_known else 50
            self.possible = {spelling for spelling, count in misfits.items() if count <= most}
        readings = _readings(values, self.possible)
        self.values += len(values)
        self.misfits.update({spelling: one.null_count for spelling, one in readings.items()})
        for pair in (".", ","), *pairwise([*dates.ORDERS, dates.ORDERS[0]]):
            if pair not in self.doubts and set(pair) <= set(readings):
                first, second = (readings[one].cast(_TYPES[_KINDS[one]]) for one in pair)
                if (place := pc.index(pc.not_equal(first, second), True).as_py()) >= 0:
                    self.doubts[pair] = values[place].as_py()
        if readings.get(".") is not values:
            self.is_plain = False
            self.symbols |= amounts.symbols(values) if self.possible & {".", ","} else set()
        self.has_hundreds |= bool(pc.any(pc.match_substring_regex(values, r"^\d{3}$")).as_py())

    def fitting(self, is_known: bool) -> list[str]:
        """The spellings that fit best, all of one kind."""
        least = min((self.misfits[spelling] for spelling in self.possible), default=0)
        best = [s for s in _KINDS if s in self.possible and self.misfits[s] == least]
        allowed = STRAYS * self.values if self.values >= MANY else 0
        is_text = least > allowed or (self.has_gaps and self.values < MANY) or not self.values
        if not best or (is_text and not is_known) or len(self.symbols - {"("}) > 1:
            return []
        return [spelling for spelling in best if _KINDS[spelling] == _KINDS[best[0]]]


class Survey:
    """`add` every batch, `decide`, and then have each batch `respelt`."""

    def __init__(self, name: str, request: Request) -> None:
        self._name, self._request = name, request
        self._evidence: dict[str, _Evidence] = {}
        self._chosen: dict[str, str] = {}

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

    def add(self, batch: pa.Table) -> None:
        kinds = self._request.kinds
        for name, array in zip(batch.column_names, batch.columns, strict=True):
            if self.is_text(name, array):
                possible = {s for s, kind in _KINDS.items() if not kinds or kinds[name] == kind}
                evidence = self._evidence.setdefault(name, _Evidence(possible))
                numbers, is_known = plain.numbers(array), kinds is not None
                is_plain = numbers is not None and numbers.null_count < len(numbers)
                if not (is_plain and evidence.add_plain(array, numbers, is_known)):
                    evidence.add(self._values(name, array)[1].drop_null(), is_known)

    def add_converted(self, has_point: dict[str, bool]) -> None:
        """Columns that are numbers already still show the table's decimal mark."""
        for name in islice(filter(has_point.get, has_point), 1):
            self._evidence[name] = _Evidence({"."}, values=1)

    def decide(self) -> None:
        request = self._request
        fitting = {n: e.fitting(request.kinds is not None) for n, e in self._evidence.items()}
        label = self._evidence.get(request.label or "")
        if label and label.symbols and label.values < MANY and request.kinds is None:
            del fitting[str(request.label)]  # Classes such as 10% and 20% keep their names.
        certain = {spellings[0] for spellings in fitting.values() if len(spellings) == 1}
        for key, options in ("decimal", {".", ","}), ("dates", set(dates.ORDERS)):
            shown = certain & options
            only = min(shown) if len(shown) == 1 else None
            request.found[key] = getattr(request.given, key) or only
        for name, spellings in fitting.items():
            if spellings:
                self._chosen[name] = self._settled(name, spellings)
                if "%" in self._evidence[name].symbols:
                    request.note(f"Column {quoted(name)} holds percents: 12% is read as 0.12.")

    def _settled(self, name: str, spellings: list[str]) -> str:
        request, evidence = self._request, self._evidence[name]
        doubts = [value for pair, value in evidence.doubts.items() if set(pair) <= set(spellings)]
        if not doubts:
            return spellings[0]
        key, delimiter = "decimal" if "." in spellings else "dates", request.found.get("delimiter")
        is_like_train = key == "dates" or delimiter == request.learnt.delimiter
        shown = request.found[key]
        if evidence.is_plain and delimiter in (",", None) and not request.given.decimal:
            shown = "."  # Whatever its other columns hold, 1.234 in such a file is as it seems.
        for spelling in shown, getattr(request.learnt, key) if is_like_train else None:
            if spelling in spellings:
                return str(spelling)
        # Values like 1.234 alone are common. Beside 987, and between semicolons, they are in doubt.
        if evidence.is_plain and not (delimiter == ";" and evidence.has_hundreds):
            return "."
        marks = "have a decimal mark or a thousands separator"
        what = marks if key == "decimal" else f"be {' or '.join(spellings)}"
        raise InputError(
            f"{self._name}: column {quoted(name)}: {quoted(doubts[0])} may {what}. Set data.{key} "
            f"to {' or '.join(map(quoted, spellings))}, or list the column in data.categorical."
        )

    def respelt(self, batch: pa.Table) -> pa.Table:
        arrays = list(map(self._respelt, batch.column_names, batch.columns))
        return pa.table(arrays, names=batch.column_names)

    def _respelt(self, name: str, array: pa.ChunkedArray) -> pa.ChunkedArray:
        spelling = self._chosen.get(name)
        if not spelling or not self.is_text(name, array):
            return self._blanked(name, array)
        evidence, kind = self._evidence[name], _KINDS[spelling]
        stays_text = kind != "time" and (not self._request.typed or name == self._request.label)
        # With a stray cell in any batch it stays text in all, as it would if they were one.
        stays_text |= bool(evidence.misfits[spelling])
        if spelling == "." and not stays_text and (numbers := plain.numbers(array)) is not None:
            return self._blanked(name, numbers)
        cells, values = self._values(name, array)
        meant = _readings(values, {spelling})[spelling]
        is_gap = pc.match_substring_regex(values, _GAP)
        if stays_text:
            # What fits no spelling stays as it is, for an error to name.
            is_kept = columns.matches(values, kind) if spelling != "," else pc.is_null(values)
            meant = pc.coalesce(pc.if_else(is_kept, values, meant.cast(pa.string())), values)
            meant = pc.if_else(is_gap, None, meant)
        else:
            meant = meant.cast(_TYPES[kind])
        places = pc.index_in(array.cast(pa.string()), cells)
        return pa.chunked_array([self._blanked(name, meant)]).take(places)

    def _blanked(self, name: str, array: pa.ChunkedArray) -> pa.ChunkedArray:
        """With null for the values in data.missing."""
        marks = [*self._request.missing, *self._request.missing_in.get(name, ())]
        if not marks or pa.types.is_temporal(array.type) != pa.types.is_timestamp(array.type):
            return array
        numbers = pa.array([float(mark) for mark in marks if columns.is_number(mark)], pa.float64())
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
