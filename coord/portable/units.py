"""Amounts as people write them: their digits, their units, and which units convert to which.

Python and Arrow both use these patterns, so they keep to what the two dialects share.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from .unit_names import CURRENCIES, MONEY_SCALES, QUANTITY, SCALES, SHARED_SIGNS, SIZE, name_of

SPACES = " \u00a0\u202f\u2009'\u2019"
MINUS = "\u2212\u2013-"
_BLANK = "\\s\u00a0\u202f"
SYMBOLS = "$\u20ac\u00a3\u00a5\u20b9"
_SYMBOL = f"[{SYMBOLS}]"
_FIGURES = rf"[.,]?\d(?:[\d.,{SPACES}]*\d)?\.?"
_LETTER = rf"[^\d{_BLANK}().,@_+{MINUS}]"

# A number, with a sign or brackets and at most a common symbol.
NUMBER = (
    rf"^(?P<before>\(?\s*[+{MINUS}]?\s*{_SYMBOL}?\s*[({MINUS}]?)"
    rf"(?P<digits>{_FIGURES})(?P<power>[eE][-+]?\d+)?"
    rf"(?P<after>[{_BLANK}]*(?:{_SYMBOL}|%)?-?\)?)$"
)
# Its digits, for each decimal mark.
DIGITS = {
    ".": rf"^(\d*|[1-9]\d{{0,2}}([,{SPACES}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})(\.\d*)?$",
    ",": rf"^(\d*|[1-9]\d{{0,2}}([.{SPACES}]\d{{3}})+)(,\d+)?$",
}
# A number between any words. `lead`, `number` and `tail` together are a NUMBER.
AMOUNT = (
    rf"^(?P<lead>\(?\s*[+{MINUS}]?\s*)(?P<before>Rs\.|Fr\.|kr\.|{_LETTER}{{0,4}})[{_BLANK}]*"
    rf"(?P<number>[({MINUS}]?{_FIGURES}(?:[eE][-+]?\d+)?)(?P<gap>[{_BLANK}]*)"
    rf"(?P<after>(?:{_LETTER}[^\d(),@_+{MINUS}]{{0,19}}[23]?)?)(?P<tail>-?\)?)$"
)

_PLURAL = re.compile(r"(?<=x)es$|(?<=[cs]h)es$|s$")
_SHORTEST_PLURAL = 4  # Letters.


@dataclass(frozen=True)
class Unit:
    name: str  # Empty for a bare number.
    scale: float = 1  # As in "1.2k".
    is_known: bool = True  # Any other word after a number may be a unit too.
    is_worded: bool = False  # It has letters, as a code would.


@lru_cache(1024)
def unit_of(before: str, gap: str, after: str) -> Unit | None:
    """Return the unit that those parts of an AMOUNT spell, or None if they make it a code."""
    is_worded = any(map(str.isalpha, before + after))
    word = after.replace(" ", "").replace(".", "")
    trailing_currency = CURRENCIES.get(word.lower())
    if before:
        currency = CURRENCIES.get(before.lower())
        if currency is None:
            return None
        if trailing_currency and factor(currency, trailing_currency):
            return Unit(trailing_currency, is_worded=is_worded)
        if not word or word in MONEY_SCALES:
            return Unit(currency, MONEY_SCALES.get(word, 1), is_worded=is_worded)
        return Unit(f"{currency} {word.lower()}", is_known=False, is_worded=True)
    if not after or word in SCALES:
        return Unit("", SCALES.get(word, 1), is_worded=is_worded)
    name = trailing_currency or name_of(word)
    if name:
        return Unit(name, is_worded=is_worded)
    return _unknown_unit(word, is_apart=bool(gap))


def _unknown_unit(word: str, is_apart: bool) -> Unit | None:
    """Take a word after a number for a unit, unless the two look like a code or a time."""
    is_suffix = not is_apart and word.isascii() and (len(word) == 1 or word.isupper())
    has_letter = any(sign.isalpha() or sign in "°‰" for sign in word)
    if is_suffix or not has_letter or word[-1] in "23" or word.lower() in ("am", "pm"):
        return None
    singular = word.lower()
    if len(word) >= _SHORTEST_PLURAL:
        singular = _PLURAL.sub("", singular)
    return Unit(singular, is_known=False, is_worded=True)


def factor(given: str, wanted: str) -> float | None:
    """Return what turns a number of `given` into one of `wanted`, if that is certain."""
    if given == wanted or wanted in SHARED_SIGNS.get(given, ()):
        return 1.0
    if given in QUANTITY and QUANTITY[given] == QUANTITY.get(wanted):
        return SIZE[given] / SIZE[wanted]
    return None


def common(names: set[str]) -> str | None:
    """Return the one of those units that all the others convert to, if there is one."""
    usual_first = [name for name in SIZE if name in names] + sorted(names - SIZE.keys())
    for wanted in usual_first:
        if all(factor(name, wanted) for name in names):
            return wanted
    return None


def multiplier(unit: Unit, is_zero: bool, wanted: str, needs_unit: bool) -> float | None:
    """Return what puts a cell of that unit in a column's unit. None if the cell is refused."""
    if not unit.name:
        return unit.scale if is_zero or not needs_unit else None
    conversion = factor(unit.name, wanted)
    return None if conversion is None else conversion * unit.scale


def split(text: str) -> tuple[str, Unit] | None:
    """Return an amount's number as it is written, and its unit."""
    parts = re.match(AMOUNT, text, re.ASCII)
    if not parts:
        return None
    unit = unit_of(parts["before"], parts["gap"], parts["after"])
    if not unit:
        return None
    percent = "%" if unit.name == "%" else ""
    return parts["lead"] + parts["number"] + percent + parts["tail"], unit


def number(text: str, decimal: str) -> float | None:
    """Return the value of a NUMBER, or None if it is none with this decimal mark."""
    parts = re.match(NUMBER, text, re.ASCII)
    if not parts or not re.match(DIGITS[decimal], parts["digits"], re.ASCII):
        return None
    around = parts["before"] + parts["after"]
    power = parts["power"] or ""
    if "%" in around:
        if power:
            return None
        power = "e-2"
    sign = "-" if re.search(f"[({MINUS}]", around) else ""
    digits = re.sub(rf"[^\d{decimal}]", "", parts["digits"]).replace(",", ".")
    return float(sign + digits + power)
