"""What a column's name suggests. A name only nominates a column: a measurement decides."""

import re
from functools import lru_cache

_IDS = {"id", "uid", "uuid", "guid", "key", "pk", "identifier"}
_SERIALS = {"no", "nr", "nbr", "num", "number", "code", "ref", "reference", "name"}
_ROW_WORDS = {"index", "idx", "row", "rownames", "unnamed", "serial", "phone", "ssn", "iban"}
_INDIVIDUALS = {
    *("customer", "cust", "client", "user", "member", "account", "subscriber", "visitor", "guest"),
    *("patient", "subject", "participant", "respondent", "person", "individual", "household"),
    *("employee", "student", "player", "driver", "author", "speaker", "borrower", "applicant"),
    *("session", "device", "machine", "engine", "sensor", "animal", "case", "policy", "email"),
}
# New rows will be of the kinds that train has, however many there are.
_KINDS = {
    *("type", "kind", "category", "class", "status", "group", "segment", "level", "source"),
    *("country", "state", "region", "province", "county", "district", "city", "town", "area"),
    *("zip", "zipcode", "postcode", "postal", "zone", "neighborhood", "neighbourhood"),
    *("brand", "make", "model", "industry", "occupation", "department", "diagnosis", "language"),
}
_TIMES = {"time", "timestamp", "datetime", "date", "ts", "epoch", "at", "t"}
_PERIODS = {"year", "yr", "quarter", "month", "week", "day", "period", "step", "trend", "season"}
# These dates describe a row's subject, and not when the row came about.
_NOT_EVENTS = {"birth", "birthday", "birthdate", "dob", "born", "built", "expiry", "expiration"}
_JOINED_ENDINGS = ("id", "code", "key", "name", "no", "num", "number")
_WORD = re.compile(
    r"""
    [A-Z]+ (?![a-z])          # Capitals, as the "ID" of "customerID",
    | [A-Z]? [^\W\dA-Z_]+     # or other letters, after at most one capital.
    """,
    re.VERBOSE,
)


@lru_cache(50_000)
def words(name: str) -> tuple[str, ...]:
    """Return a name's words: the same for `customerID`, `customer_id` and `customerid`."""
    parts: list[str] = []
    for word in _WORD.findall(name):
        parts += _split_off_ending(word.lower())
    return tuple(parts)


def _split_off_ending(word: str) -> list[str]:
    for ending in _JOINED_ENDINGS:
        start = word.removesuffix(ending)
        if start != word and (start in _INDIVIDUALS or start == "id"):
            return [start, ending]
    return [word]


def is_of_a_kind(name: str) -> bool:
    """Tell whether it names a category, as `city` and `product_type` do."""
    return not _KINDS.isdisjoint(words(name))


def is_of_an_individual(name: str) -> bool:
    """Tell whether it names one subject: `patient` and `customer_no`, but not `customer_age`."""
    parts = set(words(name))
    return bool(parts & _INDIVIDUALS) and parts <= _INDIVIDUALS | _IDS | _SERIALS


def is_of_an_identifier(name: str) -> bool:
    """Tell whether it names an individual, or starts or ends with a word like `id`."""
    parts = words(name)
    if not parts or is_of_a_kind(name):
        return False
    return parts[0] in _IDS or parts[-1] in _IDS or parts == ("name",) or is_of_an_individual(name)


def is_of_a_key(name: str) -> bool:
    """Tell whether it names a key, given that every row has its own value.

    More names then do so than are identifiers: `invoice_no`, `index`, or none at all.
    """
    if not name.strip() or is_of_an_identifier(name):
        return True
    parts = words(name)
    return bool(parts) and (parts[-1] in _SERIALS or not _ROW_WORDS.isdisjoint(parts))


def is_of_a_time(name: str) -> bool:
    return not (_TIMES | _PERIODS).isdisjoint(words(name))


def is_of_an_event(name: str) -> bool:
    """Tell whether a date of this name could say when its row came about."""
    return _NOT_EVENTS.isdisjoint(words(name))
