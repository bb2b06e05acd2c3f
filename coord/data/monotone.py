"""The columns that a study's monotone constraints are on."""

from contextlib import suppress
from typing import Any

from coord.errors import InputError, located
from coord.schema import Config, Spec

_KEYS = "monotone_constraints", "monotone_constraint", "monotonic_cst", "mc"


def written(spec: Spec) -> Config:
    """Return the study's parameters that hold monotone constraints, under any of their names."""
    return {key: value for key, value in spec.params.items() if key.rpartition(".")[2] in _KEYS}


def columns(spec: Spec, names: list[str]) -> set[str]:
    """Return those of the model's columns that a prediction may only rise or only fall with."""
    constrained = set()
    for key, value in written(spec).items():
        with located(f"params.{key}"):
            given = signs(value or [])
        if isinstance(given, list):
            if len(given) != len(names):  # Planning says what is wrong.
                continue
            given = dict(zip(names, given, strict=True))
        for place, name in enumerate(names):
            if given.get(name, given.get(str(place))):
                constrained.add(name)
    return constrained


def signs(value: Any) -> Config | list[Any]:
    """Return signs by name or in order. The libraries also write "1,0,-1" and "price:-1,age:1"."""
    with suppress(TypeError, ValueError):
        given = _parsed(value) if isinstance(value, str) else value
        if isinstance(given, dict) and _are_signs(given.values()):
            return given
        if not isinstance(given, dict) and _are_signs(given):
            return list(given)
    raise InputError('it takes 1, 0 or -1 for a column. Write it like {"price": -1}.')


def _parsed(text: str) -> dict[str, int] | list[int]:
    if ":" not in text:
        return [int(sign) for sign in text.strip("()[], ").split(",")]
    pairs = (pair.rpartition(":") for pair in text.split(","))
    return {name.strip(): int(sign) for name, _, sign in pairs}


def _are_signs(values: Any) -> bool:
    return all(value in (-1, 0, 1) for value in values)
