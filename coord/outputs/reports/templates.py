"""The report's Jinja templates. Every value is escaped unless a template says otherwise."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from coord.schema.templates import text

_PACKAGE = "coord.outputs.reports"
DASH = "\u2013"  # Stands for a value that there is not.


def shown(value: Any) -> str:
    """Return a parameter's value, or a whole configuration, as text."""
    if value is None:
        return DASH
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        return ", ".join(f"{key}={shown(item)}" for key, item in value.items()) or "defaults"
    return text(value)


def score(value: float | None) -> str:
    """Return a score with four digits, or with all that come before the point."""
    if value is None:
        return DASH
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def rough(value: float) -> str:
    """Return a number with two digits, or with all that come before the point."""
    return f"{value:,.0f}" if 10 <= abs(value) < 1e12 else f"{value:.2g}"


def signed(difference: float) -> str:
    return f"+{rough(difference)}" if difference > 0 else rough(difference)


def counted(count: int, noun: str) -> str:
    """Return words such as "1 trial" and "1,200 trials"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


@cache
def _environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(name, "html") for name in (package, _PACKAGE)])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    for function in shown, score, rough, signed, counted:
        environment.filters[function.__name__] = function
    return environment


def render(template: str, package: str = _PACKAGE, **values: Any) -> str:
    """Fill in a template of that package's folder `html`, which may include the report's."""
    return _environment(package).get_template(template).render(**values)
