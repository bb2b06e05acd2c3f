"""The columns that a study's monotone constraints are on."""

from typing import Any

from coord.errors import InputError, located
from coord.schema import Config, Spec

_KEYS = "monotone_constraints", "monotone_constraint", "monotonic_cst", "mc"


def written(spec: Spec) -> Config:
    """Return the study's parameters that hold monotone constraints, under any of their names."""
    return {key: value for key, value in spec.params.items() if key.rpartition(".")[2] in _KEYS}


def columns(spec: Spec, names: list[str]) -> set[str]:
    """Return those of the model's columns that a prediction may only rise or only fall with."""
    found = set[str]()
    for key, value in written(spec).items():
        with located(f"params.{key}"):
            given = signs(value or [])
        if isinstance(given, list):
            given = dict(zip(names, given, strict=True)) if len(given) == len(names) else {}
        for place, name in enumerate(names):
            if given.get(name, given.get(str(place))):
                found.add(name)
    return found


def signs(value: Any) -> Config | list[Any]:
    """Return signs by name or in order. The libraries also write "1,0,-1" and "price:-1,age:1"."""
    try:
        if isinstance(value, str) and ":" in value:
            pairs = (one.rpartition(":") for one in value.split(","))
            value = {name.strip(): int(sign) for name, _, sign in pairs}
        elif isinstance(value, str):
            value = [int(sign) for sign in value.strip("()[], ").split(",")]
        each = value.values() if isinstance(value, dict) else value
        if all(sign in (-1, 0, 1) for sign in each):
            return value if isinstance(value, dict) else list(value)
    except (TypeError, ValueError):
        pass
    raise InputError('it takes 1, 0 or -1 for a column. Write it like {"price": -1}.')
