"""The source of a module that defines a function as it is now, in a notebook or anywhere else."""

import ast
import hashlib
import inspect
import io
import sys
import tarfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from coord.errors import InputError

LONGEST_LITERAL = 100_000  # Characters.

FunctionNode = ast.FunctionDef | ast.Lambda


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
        """Run the module, so that this process can import it."""
        module = ModuleType(self.name)
        sys.modules[self.name] = module
        exec(compile(self.text, f"{self.name}.py", "exec"), vars(module))

    def tar(self) -> bytes:
        """Return a tar file that holds just this module."""
        content = self.text.encode()
        member = tarfile.TarInfo(f"{self.name}.py")
        member.size = len(content)
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()


def from_tar(content: bytes) -> Module:
    """Return the module in a tar file. The name of its function is not stored."""
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        file = archive.extractfile(archive.getmembers()[0])
        text = file.read().decode() if file else ""
    return Module(text, function="")


def module_of(function: Callable[..., Any]) -> Module:
    """Return a module that defines the function, and all the values that it uses."""
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        name = "metric"
    return Module("\n".join(_definition(name, function, defined={})) + "\n", name)


def _definition(name: str, value: Any, defined: dict[str, int]) -> Iterator[str]:
    """Yield the statements that give `name` that value, after those of all that it uses.

    `defined` has the id of the value of each name so far.
    """
    if name in defined:
        if defined[name] != id(value):
            raise InputError(f"its code has two meanings for the name {name}. Rename one.")
        return
    defined[name] = id(value)
    if isinstance(value, ModuleType):
        yield f"import {value.__name__} as {name}"
    elif _is_importable(value):
        yield f"from {sys.modules[value.__module__].__name__} import {value.__name__} as {name}"
    elif isinstance(value, FunctionType):
        yield from _function_definition(name, value, defined)
    elif type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        yield "import numpy"
        yield f"{name} = numpy.array({_literal(name, value.tolist())})"
    else:
        yield f"{name} = {_literal(name, value)}"


def _is_importable(value: Any) -> bool:
    """Tell whether Python or an installed package has the value under its own name."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    if not module or getattr(module, getattr(value, "__name__", ""), None) is not value:
        return False
    is_standard = module.__name__.partition(".")[0] in sys.stdlib_module_names
    is_installed = "-packages" in str(getattr(module, "__file__", ""))
    return is_standard or is_installed


def _function_definition(
    name: str, function: FunctionType, defined: dict[str, int]
) -> Iterator[str]:
    node = _find_node(name, function)
    _remove_annotations_and_defaults(node)
    if isinstance(node, ast.FunctionDef):
        if node.decorator_list:
            raise InputError(f"{name} has a decorator. Pass a plain function.")
        node.name = name

    for used_name, value in _values_used(function, node).items():
        yield from _definition(used_name, value, defined)
    if isinstance(node, ast.FunctionDef):
        yield ast.unparse(node)
    else:
        yield f"{name} = {ast.unparse(node)}"
    for attribute in "__defaults__", "__kwdefaults__":
        defaults = getattr(function, attribute)
        if defaults:
            yield f"{name}.{attribute} = {_literal(f'a default of {name}', defaults)}"


def _remove_annotations_and_defaults(node: FunctionNode) -> None:
    """Take out what was evaluated when the function was defined, and may have changed since."""
    arguments = node.args
    for argument in *arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs:
        argument.annotation = None
    arguments.defaults = []
    arguments.kw_defaults = [None] * len(arguments.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        node.returns = None


def _values_used(function: FunctionType, node: FunctionNode) -> dict[str, Any]:
    """Return the globals and the enclosing variables that the function reads, sorted by name."""
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    enclosing = dict(zip(function.__code__.co_freevars, cells, strict=True))
    visible = function.__globals__ | enclosing
    # The source's names include local variables, and the bytecode's include attributes.
    in_source = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    in_bytecode = {*_names_in_bytecode(function.__code__), *enclosing}
    return {name: visible[name] for name in sorted(in_source & in_bytecode & visible.keys())}


def _names_in_bytecode(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in_bytecode(constant)


def _find_node(name: str, function: FunctionType) -> FunctionNode:
    """Return the function's definition in the source of its file or cell."""
    code = function.__code__
    matches = []
    with suppress(OSError, SyntaxError):
        lines, _ = inspect.findsource(code)
        for node in ast.walk(ast.parse(textwrap.dedent("".join(lines)))):
            if isinstance(node, FunctionNode) and _is_source_of(node, code):
                matches.append(node)
    if len(matches) != 1:
        raise InputError(
            f"cannot find the source of {name}. Define it with def, in a cell or a file."
        )
    return matches[0]


def _is_source_of(node: FunctionNode, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda):
        return code.co_name == "<lambda>" and code.co_firstlineno == node.lineno
    first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
    return code.co_name == node.name and code.co_firstlineno == first_line


def _literal(name: str, value: Any) -> str:
    """Return source that evaluates to the value, if that is small and plain."""
    if type(value) is float:
        return f'float("{value}")'  # Infinity and NaN have no literal.
    with suppress(ValueError, SyntaxError):
        text = repr(value)
        if len(text) <= LONGEST_LITERAL and ast.literal_eval(text) == value:
            return text
    raise InputError(
        f"{name} is a {type(value).__name__}, which cannot go to the workers as source. Use "
        "functions, modules and small plain values, or name a scorer of scikit-learn's."
    )
