"""Parse a user's keys into a model, and word what is wrong with them."""

import re
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from coord.errors import InputError, meant, quoted, suggest

M = TypeVar("M", bound=BaseModel)

_FORMS = {
    "resources.pool": 'be a name of up to 64 letters, digits, "-" and "_"',
    "data.delimiter": "be one character, such as a comma, a semicolon or a space",
    "trial.function": 'be written as "module:name"',
    "data.preprocessor": 'be written as "module:name"',
}


def parsed(model: type[M], raw: Any) -> M:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing: name the misspelling.
        first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
        raise InputError(_explain(model, first).removeprefix(": ")) from None


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation):
        return annotation if issubclass(annotation, BaseModel) else None
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _section(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    """The model of that key, unless the key holds a value, a list or a dict."""
    annotation = model.model_fields[name].annotation
    inner = _model_in(annotation)
    return inner if inner and annotation in (inner, inner | None) else None


def check_key(root: type[BaseModel], path: list[str]) -> None:
    model: type[BaseModel] | None = root
    for depth, name in enumerate(path, 1):
        if model and name not in model.model_fields:
            raise InputError(_unknown(root, path[:depth]))
        model = model and _section(model, name)


def _unknown(root: type[BaseModel], path: list[str]) -> str:
    model, (*parents, key) = root, path
    for part in parents:
        if field := model.model_fields.get(part):
            model = _model_in(field.annotation) or model
    hint = suggest(key, model.model_fields)
    sections = {f"{name}.": _section(root, name) for name in root.model_fields} | {"": root}
    homes = [start + key for start, one in sections.items() if one and key in one.model_fields]
    if len(homes) == 1 and not meant(key, model.model_fields):
        hint = f"Did you mean {quoted(homes[0])}?"
    return f"{'.'.join(path)}: unknown key. {hint}"


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    path = [str(part) for part in error["loc"] if not isinstance(part, int)]
    where, kind, got = ".".join(path), error["type"], error["input"]
    if kind == "extra_forbidden":
        return _unknown(model, path)
    if kind == "missing":
        return f"{where}: this key is required. Add it."
    if kind == "value_error":
        return f"{where}: {error['ctx']['error']}"
    if kind == "literal_error":
        choices = re.findall(r"'([^']+)'", error["ctx"]["expected"])
        return f"{where}: {quoted(got)} is not supported. {suggest(str(got), choices)}"
    wanted = re.sub(r"^\w+ should | after validation", "", error["msg"]).replace("valid ", "")
    if kind in ("model_type", "dict_type"):
        wanted = "be an object, with keys and values"
    wanted = _FORMS.get(where, wanted)
    return f"{where}: got {quoted(got)}. It must {wanted.replace('a integer', 'an integer')}."
