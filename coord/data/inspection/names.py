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


@lru_cache(50_000)
def words(name: str) -> tuple[str, ...]:
    """Those of `customerID`, `customer_id` and `customerid` are the same."""
    found: list[str] = []
    for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name):
        found += _parted(word.lower())
    return tuple(found)


def _parted(word: str) -> list[str]:
    for ending in "id", "code", "key", "name", "no", "num", "number":
        start = word.removesuffix(ending)
        if start != word and (start in _INDIVIDUALS or start == "id"):
            return [start, ending]
    return [word]


def is_of_a_kind(name: str) -> bool:
    return bool(_KINDS.intersection(words(name)))


def is_of_an_individual(name: str) -> bool:
    """Such as `patient` and `customer_no`, but not `customer_age`."""
    own = set(words(name))
    return bool(own & _INDIVIDUALS) and own <= _INDIVIDUALS | _IDS | _SERIALS


def is_of_an_identifier(name: str) -> bool:
    own = words(name)
    if not own or is_of_a_kind(name):
        return False
    return own[0] in _IDS or own[-1] in _IDS or own == ("name",) or is_of_an_individual(name)


def is_of_a_key(name: str) -> bool:
    """If every row has its own value, more names mean a key than do if values repeat."""
    own = words(name)
    if not name.strip() or is_of_an_identifier(name):
        return True
    return bool(own) and (own[-1] in _SERIALS or bool(_ROW_WORDS.intersection(own)))


def is_of_a_time(name: str) -> bool:
    return bool((_TIMES | _PERIODS).intersection(words(name)))


def is_of_an_event(name: str) -> bool:
    return not _NOT_EVENTS.intersection(words(name))
