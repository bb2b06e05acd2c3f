"""Parse a user's keys into a model, and word what is wrong with them."""

import re
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from coord.errors import InputError, meant, quoted, suggest

M = TypeVar("M", bound=BaseModel)

# pydantic would show these keys' regular expressions.
_REQUIREMENT_OF_KEY = {
    "data.delimiter": "be one character, such as a comma, a semicolon or a space",
    "trial.function": 'be written as "module:name"',
    "data.preprocessor": 'be written as "module:name"',
}


def parsed(model: type[M], raw: Any) -> M:
    """Return `raw` as that model, or raise an InputError that names one thing to fix."""
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt key also leaves the right one missing: name the misspelling.
    unknown_keys = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problem = (unknown_keys or problems)[0]
    raise InputError(_explain(model, problem).removeprefix(": "))


def check_key(root: type[BaseModel], path: list[str]) -> None:
    """Refuse a dotted key that the model does not have. Inside a dict, any key will do."""
    model = root
    for depth, name in enumerate(path, 1):
        if name not in model.model_fields:
            raise InputError(_unknown_key(root, path[:depth]))
        section = _section(model, name)
        if section is None:
            return
        model = section


def _model_in(annotation: Any) -> type[BaseModel] | None:
    """Return the first model that a type holds, at any depth."""
    arguments = get_args(annotation)
    if isinstance(annotation, type) and not arguments:
        return annotation if issubclass(annotation, BaseModel) else None
    for argument in arguments:
        model = _model_in(argument)
        if model:
            return model
    return None


def _section(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    """Return the model of that key, unless the key holds a value, a list or a dict."""
    annotation = model.model_fields[name].annotation
    inner = _model_in(annotation)
    if inner and annotation in (inner, inner | None):
        return inner
    return None


def _unknown_key(root: type[BaseModel], path: list[str]) -> str:
    """Return the message for an unknown key, which may be misspelt or in the wrong section."""
    *parents, key = path
    model = root
    for parent in parents:
        if parent in model.model_fields:
            model = _model_in(model.model_fields[parent].annotation) or model
    hint = suggest(key, model.model_fields)
    homes = _paths_of_key(root, key)
    if len(homes) == 1 and not meant(key, model.model_fields):
        hint = f"Did you mean {quoted(homes[0])}?"
    return f"{'.'.join(path)}: unknown key. {hint}"


def _paths_of_key(root: type[BaseModel], key: str) -> list[str]:
    """Return where a key does belong, at the top or in a section."""
    paths = [key] if key in root.model_fields else []
    for name in root.model_fields:
        section = _section(root, name)
        if section and key in section.model_fields:
            paths.append(f"{name}.{key}")
    return paths


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    path = [str(part) for part in problem["loc"] if not isinstance(part, int)]
    where = ".".join(path)
    kind = problem["type"]
    given = problem["input"]
    if kind == "extra_forbidden":
        return _unknown_key(model, path)
    if kind == "missing":
        return f"{where}: this key is required. Add it."
    if kind == "value_error":
        return f"{where}: {problem['ctx']['error']}"
    if kind == "literal_error":
        choices = re.findall(r"'([^']+)'", problem["ctx"]["expected"])  # As in "'min' or 'max'".
        return f"{where}: {quoted(given)} is not supported. {suggest(str(given), choices)}"
    requirement = _REQUIREMENT_OF_KEY.get(where) or _requirement(problem)
    return f"{where}: got {quoted(given)}. It must {requirement}."


def _requirement(problem: ErrorDetails) -> str:
    """Return words like "be an integer", for pydantic's "Input should be a valid integer"."""
    if problem["type"] in ("model_type", "dict_type"):
        return "be an object, with keys and values"
    words = re.sub(r"^\w+ should ", "", problem["msg"])
    words = words.replace(" after validation", "").replace("valid ", "")
    return words.replace("a integer", "an integer")
