"""The report's Jinja templates. Every value is escaped unless a template says otherwise."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from coord.schema.templates import text


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        return ", ".join(f"{key}={shown(item)}" for key, item in value.items()) or "defaults"
    return "\u2013" if value is None else text(value)


def score(value: float | None) -> str:
    """Four digits, or all that come before the point."""
    if value is None:
        return shown(value)
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


@cache
def _environment() -> Environment:
    loader = PackageLoader("coord.outputs.reports", "html")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["shown"] = shown
    environment.filters["score"] = score
    return environment


def render(name: str, **values: Any) -> str:
    return _environment().get_template(name).render(**values)
