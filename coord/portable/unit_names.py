"""The names of currencies and units, and the units' sizes."""

# fmt: off
# Currency codes that are not also common words, as ALL, TOP and PEN are.
_CODES = (
    "USD", "EUR", "GBP", "JPY", "CNY", "CHF", "CAD", "AUD", "NZD", "HKD", "SGD", "SEK", "NOK",
    "DKK", "ISK", "PLN", "CZK", "HUF", "RON", "BGN", "RUB", "UAH", "TRY", "ILS", "AED", "SAR",
    "QAR", "KWD", "EGP", "MAD", "ZAR", "NGN", "KES", "GHS", "INR", "PKR", "BDT", "LKR", "THB",
    "VND", "IDR", "MYR", "PHP", "KRW", "TWD", "BRL", "MXN", "ARS", "CLP", "COP", "KZT", "BTC",
    "ETH", "BHD", "OMR", "JOD", "IQD", "IRR", "LBP", "TND", "DZD", "LYD", "ETB", "TZS", "UGX",
    "RWF", "XOF", "XAF", "ZMW", "BWP", "MUR", "MZN", "AOA", "NPR", "MMK", "KHR", "MNT", "UZS",
    "AZN", "BYN", "MDL", "RSD", "HRK", "MKD", "UYU", "PYG", "VES", "CRC", "GTQ", "DOP", "JMD",
    "TTD",
)
_SIGNS = {
    "€": "EUR", "euro": "EUR", "euros": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB",
    "₺": "TRY", "₪": "ILS", "₫": "VND", "฿": "THB", "₴": "UAH", "₦": "NGN", "₱": "PHP",
    "us$": "USD", "c$": "CAD", "ca$": "CAD", "a$": "AUD", "au$": "AUD", "nz$": "NZD",
    "hk$": "HKD", "s$": "SGD", "r$": "BRL", "zł": "PLN", "kč": "CZK", "rmb": "CNY", "円": "JPY",
    "元": "CNY", "rp": "IDR", "fr.": "CHF", "dollar": "$", "dollars": "$", "$": "$", "¥": "¥",
    "\uffe5": "¥", "kr": "kr", "kr.": "kr", "rs": "Rs", "rs.": "Rs",
}
# fmt: on
CURRENCIES = {code.lower(): code for code in _CODES} | _SIGNS
# Signs that several currencies share. Beside one of these codes, the sign stands for it.
SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN", "TWD", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK", "ISK"),
    "Rs": ("INR", "PKR", "LKR"),
}

SCALES = {"k": 1e3, "K": 1e3, "M": 1e6}
MONEY_SCALES = SCALES | {"m": 1e6, "million": 1e6, "B": 1e9, "bn": 1e9, "billion": 1e9}

# A quantity's units convert exactly. Each has its spellings, with its name first, and a size.
_QUANTITIES: dict[str, dict[tuple[str, ...], float]] = {
    "mass": {
        ("kg", "kgs", "kilo", "kilos", "kilogram", "kilograms"): 1000,
        ("g", "gram", "grams"): 1,
        ("mg",): 0.001,
        ("t", "tonne", "tonnes"): 1e6,
        ("lb", "lbs", "pound", "pounds"): 453.59237,
        ("oz", "ounce", "ounces"): 28.349523125,
    },
    "length": {
        ("km", "kms"): 1e6,
        ("m", "metre", "metres", "meter", "meters"): 1000,
        ("cm",): 10,
        ("mm",): 1,
        ("mi", "mile", "miles"): 1_609_344,
        ("yd", "yard", "yards"): 914.4,
        ("ft", "foot", "feet"): 304.8,
        ("in", "inch", "inches"): 25.4,
    },
    "area": {
        ("m²", "m2", "sqm", "qm"): 1,
        ("km²", "km2"): 1e6,
        ("cm²", "cm2"): 0.0001,
        ("ha",): 10000.0,
        ("ft²", "ft2", "sqft"): 0.09290304,
    },
    "volume": {
        ("l", "L", "litre", "litres", "liter", "liters"): 1000,
        ("ml", "mL", "cc"): 1,
        ("cl",): 10,
        ("dl",): 100,
        ("m³", "m3"): 1e6,
    },
    "time": {
        ("min", "mins", "minute", "minutes"): 60,
        ("s", "sec", "secs", "second", "seconds"): 1,
        ("h", "hr", "hrs", "hour", "hours"): 3600,
        ("ms",): 0.001,
        ("d", "day", "days"): 86_400,
        ("week", "weeks", "wk", "wks"): 604_800,
    },
    "months": {("month", "months", "mo", "mos"): 1, ("year", "years", "yr", "yrs", "y"): 12},
    "speed": {("km/h", "kmh", "kph"): 1, ("mph",): 1.609344, ("m/s",): 3.6},
    "bytes": {
        ("GB",): 1e9,
        ("MB",): 1e6,
        ("kB", "KB"): 1000.0,
        ("TB",): 1e12,
        ("GiB",): 2**30,
        ("MiB",): 2**20,
        ("KiB",): 1024,
    },
    "power": {("kW",): 1000.0, ("W",): 1, ("MW",): 1e6},
    "energy": {("kWh",): 1000.0, ("Wh",): 1, ("MWh",): 1e6},
    "frequency": {("GHz",): 1e9, ("MHz",): 1e6, ("kHz",): 1000.0, ("Hz",): 1},
    "Celsius": {("°C", "℃"): 1},
    "Fahrenheit": {("°F", "℉"): 1},
    "voltage": {("V",): 1},
    "percent": {("%", "pct", "percent", "\uff05"): 1},
}

# By a unit's name, the usual ones first.
QUANTITY: dict[str, str] = {}
SIZE: dict[str, float] = {}
_NAME_BY_SPELLING: dict[str, str] = {}
for _quantity, _sizes in _QUANTITIES.items():
    for _spellings, _size in _sizes.items():
        QUANTITY[_spellings[0]] = _quantity
        SIZE[_spellings[0]] = _size
        _NAME_BY_SPELLING.update(dict.fromkeys(_spellings, _spellings[0]))

# "KG" is "kg", but a single letter and the prefixes M and m mean something else in another case.
_NAME_IN_ANY_CASE = {
    spelling.lower(): name
    for spelling, name in _NAME_BY_SPELLING.items()
    if len(spelling) > 1 and not spelling.startswith("M")
}


def name_of(spelling: str) -> str | None:
    """Return the name of the unit that is spelt so, if there is one."""
    return _NAME_BY_SPELLING.get(spelling) or _NAME_IN_ANY_CASE.get(spelling.lower())
