"""The source of a module that defines a function as it is now, in a notebook or anywhere else."""

import ast
import hashlib
import inspect
import io
import sys
import tarfile
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from coord.errors import InputError

MOST_LETTERS = 100_000  # Of one value.


@dataclass(frozen=True)
class Module:
    text: str
    function: str

    @property
    def name(self) -> str:
        return f"metric_{hashlib.sha256(self.text.encode()).hexdigest()[:8]}"

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.function}"

    def load(self) -> None:
        """Into this process."""
        module = sys.modules[self.name] = ModuleType(self.name)
        exec(compile(self.text, f"{self.name}.py", "exec"), vars(module))

    def tar(self) -> bytes:
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
            member = tarfile.TarInfo(f"{self.name}.py")
            member.size = len(content := self.text.encode())
            archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()


def from_tar(content: bytes) -> Module:
    """Return the module in a tar file. The name of its function is not stored."""
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        file = archive.extractfile(archive.getmembers()[0])
        return Module(file.read().decode() if file else "", "")


def module_of(function: Callable[..., Any]) -> Module:
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "metric"
    return Module("\n".join(_definition(name, function, {})) + "\n", name)


def _definition(name: str, value: Any, seen: dict[str, int]) -> Iterator[str]:
    """Lines that give `name` that value, after those of all that it uses."""
    if name in seen:
        if seen[name] != id(value):
            raise InputError(f"its code has two meanings for the name {name}. Rename one.")
        return
    seen[name] = id(value)
    if isinstance(value, ModuleType):
        yield f"import {value.__name__} as {name}"
    elif home := _library_of(value):
        yield f"from {home} import {value.__name__} as {name}"
    elif isinstance(value, FunctionType):
        yield from _function(name, value, seen)
    elif type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        yield f"import numpy\n{name} = numpy.array({_literal(name, value.tolist())})"
    else:
        yield f"{name} = {_literal(name, value)}"


def _library_of(value: Any) -> str | None:
    """The installed module that has it under its own name."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    if not module or getattr(module, getattr(value, "__name__", ""), None) is not value:
        return None
    is_standard = module.__name__.partition(".")[0] in sys.stdlib_module_names
    is_installed = "-packages" in str(getattr(module, "__file__", ""))
    return module.__name__ if is_standard or is_installed else None


def _function(name: str, function: FunctionType, seen: dict[str, int]) -> Iterator[str]:
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    closed = dict(zip(function.__code__.co_freevars, cells, strict=True))
    known = function.__globals__ | closed
    node = _node(name, function)
    # Annotations and defaults were worked out when it was defined.
    arguments = node.args
    for one in *arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs:
        one.annotation = None
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        if node.decorator_list:
            raise InputError(f"{name} has a decorator. Pass a plain function.")
        node.name, node.returns = name, None
    used = {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}
    for other in sorted(used & known.keys() & {*_names(function.__code__), *closed}):
        yield from _definition(other, known[other], seen)
    yield (
        ast.unparse(node) if isinstance(node, ast.FunctionDef) else f"{name} = {ast.unparse(node)}"
    )
    for key in filter(lambda key: getattr(function, key), ("__defaults__", "__kwdefaults__")):
        yield f"{name}.{key} = {_literal(f'a default of {name}', getattr(function, key))}"


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _node(name: str, function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    try:
        lines, _ = inspect.findsource(code)
        nodes = ast.walk(ast.parse(textwrap.dedent("".join(lines))))
    except (OSError, SyntaxError):
        nodes = iter(())
    found = [
        node
        for node in nodes
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(one.lineno for one in [node, *getattr(node, "decorator_list", [])])
        == code.co_firstlineno
    ]
    if len(found) != 1:
        raise InputError(
            f"cannot find the source of {name}. Define it with def, in a cell or a file."
        )
    return found[0]


def _literal(name: str, value: Any) -> str:
    if type(value) is float:
        return f'float("{value}")'
    try:
        if len(text := repr(value)) <= MOST_LETTERS and ast.literal_eval(text) == value:
            return text
    except (ValueError, SyntaxError):
        pass
    raise InputError(
        f"{name} is a {type(value).__name__}, which cannot go to the workers as source. Use "
        "functions, modules and small plain values, or name a scorer of scikit-learn's."
    )
