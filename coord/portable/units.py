"""Amounts as people write them: their digits, their units, and which units convert to which.

Python and Arrow both use these patterns, so they keep to what the two dialects share.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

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

# Currency codes that are not also common words, as ALL, TOP and PEN are.
_CODES = (
    "USD EUR GBP JPY CNY CHF CAD AUD NZD HKD SGD SEK NOK DKK ISK PLN CZK HUF RON BGN RUB UAH TRY "
    "ILS AED SAR QAR KWD EGP MAD ZAR NGN KES GHS INR PKR BDT LKR THB VND IDR MYR PHP KRW TWD BRL "
    "MXN ARS CLP COP KZT BTC ETH BHD OMR JOD IQD IRR LBP TND DZD LYD ETB TZS UGX RWF XOF XAF ZMW "
    "BWP MUR MZN AOA NPR MMK KHR MNT UZS AZN BYN MDL RSD HRK MKD UYU PYG VES CRC GTQ DOP JMD TTD"
)
_SIGNS = {
    **{"€": "EUR", "euro": "EUR", "euros": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB"},
    **{"₺": "TRY", "₪": "ILS", "₫": "VND", "฿": "THB", "₴": "UAH", "₦": "NGN", "₱": "PHP"},
    **{"us$": "USD", "c$": "CAD", "ca$": "CAD", "a$": "AUD", "au$": "AUD", "nz$": "NZD"},
    **{"hk$": "HKD", "s$": "SGD", "r$": "BRL", "zł": "PLN", "kč": "CZK", "rmb": "CNY"},
    **{"円": "JPY", "元": "CNY", "rp": "IDR", "fr.": "CHF", "dollar": "$", "dollars": "$"},
    **{"$": "$", "¥": "¥", "\uffe5": "¥", "kr": "kr", "kr.": "kr", "rs": "Rs", "rs.": "Rs"},
}
_CURRENCIES = {code.lower(): code for code in _CODES.split()} | _SIGNS
# Signs that several currencies share. Beside one of these codes, the sign stands for it.
_SHARED = {
    "$": ("USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN", "TWD", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK", "ISK"),
    "Rs": ("INR", "PKR", "LKR"),
}
_PLURAL = re.compile(r"(?<=x)es$|(?<=[cs]h)es$|s$")
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6}
_MONEY_SCALES = _SCALES | {"m": 1e6, "million": 1e6, "B": 1e9, "bn": 1e9, "billion": 1e9}

# Each group's units convert exactly. A unit has its size, and its spellings with its name first.
_GROUPS: list[dict[str, float]] = [
    {
        "kg kgs kilo kilos kilogram kilograms": 1000,
        "g gram grams": 1,
        "mg": 0.001,
        "t tonne tonnes": 1e6,
        "lb lbs pound pounds": 453.59237,
        "oz ounce ounces": 28.349523125,
    },
    {
        "km kms": 1e6,
        "m metre metres meter meters": 1000,
        "cm": 10,
        "mm": 1,
        "mi mile miles": 1_609_344,
        "yd yard yards": 914.4,
        "ft foot feet": 304.8,
        "in inch inches": 25.4,
    },
    {"m² m2 sqm qm": 1, "km² km2": 1e6, "cm² cm2": 1e-4, "ha": 1e4, "ft² ft2 sqft": 0.09290304},
    {"l L litre litres liter liters": 1000, "ml mL cc": 1, "cl": 10, "dl": 100, "m³ m3": 1e6},
    {
        "min mins minute minutes": 60,
        "s sec secs second seconds": 1,
        "h hr hrs hour hours": 3600,
        "ms": 0.001,
        "d day days": 86_400,
        "week weeks wk wks": 604_800,
    },
    {"month months mo mos": 1, "year years yr yrs y": 12},
    {"km/h kmh kph": 1, "mph": 1.609344, "m/s": 3.6},
    {"GB": 1e9, "MB": 1e6, "kB KB": 1e3, "TB": 1e12, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10},
    {"kW": 1e3, "W": 1, "MW": 1e6},
    {"kWh": 1e3, "Wh": 1, "MWh": 1e6},
    {"GHz": 1e9, "MHz": 1e6, "kHz": 1e3, "Hz": 1},
    {"°C ℃": 1},
    {"°F ℉": 1},
    {"V": 1},
    {"% pct percent \uff05": 1},
]
_SIZES = {
    spellings.split()[0]: (group, size)
    for group, sizes in enumerate(_GROUPS)
    for spellings, size in sizes.items()
}
_NAMES = {
    spelling: spellings.split()[0]
    for sizes in _GROUPS
    for spellings in sizes
    for spelling in spellings.split()
}
# "KG" is "kg", but a single letter and the prefixes M and m mean something else in another case.
_ANY_CASE = {
    spelling.lower(): name
    for spelling, name in _NAMES.items()
    if len(spelling) > 1 and not spelling.startswith("M")
}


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
    trailing = _CURRENCIES.get(word.lower())
    if before:
        currency = _CURRENCIES.get(before.lower())
        if currency is None:
            return None
        if trailing and factor(currency, trailing):
            return Unit(trailing, is_worded=is_worded)
        if not word or word in _MONEY_SCALES:
            return Unit(currency, _MONEY_SCALES.get(word, 1), is_worded=is_worded)
        return Unit(f"{currency} {word.lower()}", is_known=False, is_worded=True)
    if not after or word in _SCALES:
        return Unit("", _SCALES.get(word, 1), is_worded=is_worded)
    name = trailing or _NAMES.get(word) or _ANY_CASE.get(word.lower())
    if name:
        return Unit(name, is_worded=is_worded)
    return _unknown(word, is_apart=bool(gap))


def _unknown(word: str, is_apart: bool) -> Unit | None:
    is_suffix = not is_apart and word.isascii() and (len(word) == 1 or word.isupper())
    has_letter = any(one.isalpha() or one in "°‰" for one in word)
    if is_suffix or not has_letter or word[-1] in "23" or word.lower() in ("am", "pm"):
        return None
    singular = _PLURAL.sub("", word.lower()) if len(word) > 3 else word.lower()
    return Unit(singular, is_known=False, is_worded=True)


def factor(found: str, wanted: str) -> float | None:
    """Return what turns a number of `found` into one of `wanted`, if that is certain."""
    if found == wanted or wanted in _SHARED.get(found, ()):
        return 1.0
    if found in _SIZES and wanted in _SIZES and _SIZES[found][0] == _SIZES[wanted][0]:
        return _SIZES[found][1] / _SIZES[wanted][1]
    return None


def common(names: set[str]) -> str | None:
    """Return the one of those units that all the others convert to, if there is one."""
    usual_first = [name for name in _SIZES if name in names] + sorted(names - _SIZES.keys())
    for wanted in usual_first:
        if all(factor(found, wanted) for found in names):
            return wanted
    return None


def multiplier(unit: Unit, is_zero: bool, wanted: str, needs_unit: bool) -> float | None:
    """Return what puts a cell of that unit in a column's unit. None if the cell is refused."""
    if not unit.name:
        return unit.scale if is_zero or not needs_unit else None
    found = factor(unit.name, wanted)
    return None if found is None else found * unit.scale


def split(text: str) -> tuple[str, Unit] | None:
    """Return an amount's number as it is written, and its unit."""
    found = re.match(AMOUNT, text, re.ASCII)
    unit = found and unit_of(found["before"], found["gap"], found["after"])
    if not found or not unit:
        return None
    percent = "%" if unit.name == "%" else ""
    return found["lead"] + found["number"] + percent + found["tail"], unit


def number(text: str, decimal: str) -> float | None:
    """Return the value of a NUMBER, or None if it is none with this decimal mark."""
    found = re.match(NUMBER, text, re.ASCII)
    if not found or not re.match(DIGITS[decimal], found["digits"], re.ASCII):
        return None
    around, power = found["before"] + found["after"], found["power"] or ""
    if "%" in around:
        if power:
            return None
        power = "e-2"
    sign = "-" if re.search(f"[({MINUS}]", around) else ""
    digits = re.sub(rf"[^\d{decimal}]", "", found["digits"]).replace(",", ".")
    return float(sign + digits + power)
