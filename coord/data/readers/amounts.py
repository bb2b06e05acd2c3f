"""Numbers as people write them: 1,234.5 and 1.234,5, with signs, currencies and percents."""

import pyarrow as pa
import pyarrow.compute as pc

_SPACES = " \u00a0\u202f\u2009'\u2019"
_MINUS = "\u2212\u2013-"
_SYMBOL = "[$\u20ac\u00a3\u00a5\u20b9]"
_WHOLE = (
    rf"^(?P<before>\(?\s*[+{_MINUS}]?\s*{_SYMBOL}?\s*[({_MINUS}]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_SPACES}]*\d)?\.?)(?P<power>[eE][-+]?\d+)?"
    rf"(?P<after>[\s\x{{a0}}\x{{202f}}]*(?:{_SYMBOL}|%)?-?\)?)$"
)
_DIGITS = {
    ".": rf"^(\d*|[1-9]\d{{0,2}}([,{_SPACES}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})(\.\d*)?$",
    ",": rf"^(\d*|[1-9]\d{{0,2}}([.{_SPACES}]\d{{3}})+)(,\d+)?$",
}
_INFINITE = rf"(?i)^[+{_MINUS}]?(inf|infinity|\x{{221e}})$"


def _parts(values: pa.Array) -> dict[str, pa.Array]:
    found = pc.extract_regex(values, _WHOLE)
    return {part.name: pc.struct_field(found, part.name) for part in found.type}


def symbols(values: pa.Array) -> set[str]:
    """The currencies, percent signs and brackets among them."""
    parts = _parts(values)
    around = pc.unique(pc.binary_join_element_wise(parts["before"], parts["after"], ""))
    return set("".join(filter(None, around.to_pylist()))) - {*f"+){_MINUS}{_SPACES}"}


def plain(values: pa.Array, decimal: str) -> pa.Array:
    """Each as -1234.5, or null if it is no number with this decimal mark."""
    parts = _parts(values)
    around = pc.binary_join_element_wise(parts["before"], parts["after"], "")
    sign = pc.if_else(pc.match_substring_regex(around, f"[({_MINUS}]"), "-", "")
    digits = pc.replace_substring_regex(parts["digits"], rf"[^\d{decimal}]", "")
    is_percent = pc.match_substring(around, "%")
    power = pc.if_else(is_percent, "e-2", parts["power"])
    text = pc.binary_join_element_wise(sign, pc.replace_substring(digits, ",", "."), power, "")
    fits = pc.match_substring_regex(parts["digits"], _DIGITS[decimal])
    fits = pc.and_not(fits, pc.and_(is_percent, pc.not_equal(parts["power"], "")))
    infinity = pc.if_else(pc.match_substring_regex(values, f"^[{_MINUS}]"), "-inf", "inf")
    is_infinite = pc.match_substring_regex(values, _INFINITE)
    return pc.if_else(is_infinite, infinity, pc.if_else(fits, text, None))
