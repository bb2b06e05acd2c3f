"""What a Python source says of other files: its imports, and the strings that may be paths."""

import ast
import re
import warnings
from dataclasses import dataclass, field
from functools import lru_cache

_MODULE_NAME = re.compile(r"\w[\w.]*")


@dataclass(frozen=True)
class Import:
    name: str
    level: int = 0  # The leading dots of a relative import.


@dataclass
class Mentions:
    imports: list[Import] = field(default_factory=list)
    strings: list[str] = field(default_factory=list)  # Those that could be or hold a path.
    changes_sys_path: bool = False


@lru_cache(512)
def mentions_in(source: bytes) -> Mentions:
    """Return what the source mentions, without running it."""
    mentions = Mentions(changes_sys_path=b"sys.path" in source)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # Running it will say what is wrong.
        return mentions
    imports_by_string = b"import_module" in source or b"__import__" in source
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            mentions.imports += [Import(alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            # Each name that is imported may be a module itself.
            prefix = f"{node.module}." if node.module else ""
            mentions.imports += [Import(prefix + alias.name, node.level) for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value.isprintable():
                mentions.strings.append(node.value)
            if imports_by_string and _MODULE_NAME.fullmatch(node.value):
                mentions.imports.append(Import(node.value))
    return mentions
