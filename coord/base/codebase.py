"""Find the files of a user's code by reading it. Nothing here runs any of it.

A file belongs to the code if the study names it, or if such a file imports or names it. Installed
libraries do not belong to it, and neither do the data and the results that a command names.
"""

import ast
import hashlib
import importlib.util
import itertools
import os
import re
import sysconfig
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

_SCRIPT = re.compile(
    r"(?i).*\.(py|ipynb|sh|bash|zsh|r|rmd|jl|[cm]?js|ts|pl|rb|lua|php|m|awk|sql|stan|jar|java|"
    r"scala|go|rs|c|cc|cpp|cu|h|hpp|f90|mk)"
)
_SETTINGS = re.compile(r"(?i).*\.(ya?ml|toml|ini|cfg|conf)")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|(ba|da|z|k)?sh|Rscript|julia|node|perl|ruby|lua")
_WORD = re.compile(r"[\w./+@~-]+")
_OURS = [Path(__file__).parents[2] / name for name in ("coord", "coordinator", "workers")]
_STANDARD = Path(sysconfig.get_path("stdlib"))
_INSTALLED = {"site-packages", "dist-packages", "node_modules"}
_PROGRAMS = [Path(sysconfig.get_path("scripts")), Path("/bin"), Path("/usr/bin")]
_ELSEWHERE = "elsewhere:"  # Before the name of a file that is outside the study's folder.


class Codebase:
    """The files that have been reached so far. The first of `folders` is the study's."""

    def __init__(self, folders: Sequence[str | Path], outputs: Sequence[str] = ()) -> None:
        """`outputs` are files that the code writes. They never count, whatever their kind."""
        self._roots = [_whole(folder) for folder in folders]
        self._outputs = {_whole(self._roots[0] / name) for name in outputs}
        self.files: list[Path] = []
        self.modules: dict[str, Path] = {}  # Those of the files that are imported, by name.

    def digests(self) -> dict[str, str]:
        """Return each file's hash, under a name that stays the same if the folder moves."""
        folder, found = self._roots[0], {}
        for place, path in enumerate(self.files):
            if path.is_relative_to(folder):
                name = path.relative_to(folder).as_posix()
            else:
                name = f"{_ELSEWHERE}{place}:{path.name}"
            found[name] = _digest(path)
        return found

    def add_module(self, name: str) -> None:
        """Add the module of that name, if it is the user's, with all that it reaches."""
        self._import(name, self._roots)

    def add_source(self, text: str) -> None:
        """Add all that this Python source reaches."""
        self._follow(_mentions(text.encode()), self._roots[0], self._roots)

    def add_command(self, arguments: Sequence[str]) -> None:
        """Add the scripts and the settings files that a command names, with all that they reach."""
        folder = self._roots[0]
        for argument in arguments:
            for word in argument, argument.partition("=")[2]:
                path = _whole(folder / word)
                if _is_script(path) or _SETTINGS.fullmatch(word):
                    self._add(path)
        self._follow_words(" ".join(arguments), [folder])
        for flag, source in itertools.pairwise(arguments):
            if flag == "-c":
                self.add_source(source)

    def _add(self, path: Path, roots: Sequence[Path] | None = None) -> None:
        """Add a file. One that has no `roots` is run as a script, and imports from its folder."""
        if path in self.files or path in self._outputs:
            return
        if is_library(path) or not _is_readable(path):
            return
        self.files.append(path)
        content = path.read_bytes()
        first_line = content[:200].partition(b"\n")[0]
        if path.suffix == ".py" or (first_line.startswith(b"#!") and b"python" in first_line):
            self._follow(_mentions(content), path.parent, roots or [path.parent, *self._roots])
        elif not _SETTINGS.fullmatch(path.name) and b"\0" not in content:
            self._follow_words(content.decode(errors="replace"), [self._roots[0], path.parent])

    def _follow_words(self, text: str, folders: list[Path]) -> None:
        """Add what a command line or a script in any language names."""
        before = ""
        for word in _WORD.findall(text):
            if before == "cd":
                folders = [*folders, _whole(folders[0] / word)]
            if before == "-m":
                self._import(f"{word}.__main__", [*folders, *self._roots])
            is_run = _INTERPRETER.fullmatch(os.path.basename(before)) is not None
            # The word may follow a variable, as in "$(dirname "$0")/train.py".
            names = ["Makefile", "makefile"] if word == "make" else [word, word.partition("/")[2]]
            for path in (_whole(folder / name) for folder in folders for name in names):
                if is_run or word == "make" or _is_script(path):
                    self._add(path)
            before = word

    def _follow(self, mentions: "_Mentions", folder: Path, roots: Sequence[Path]) -> None:
        """Add what the Python source in that folder imports or names."""
        if mentions.changes_the_path:
            bases = [folder, folder.parent, self._roots[0]]
            named = (_whole(base / text) for base in bases for text in mentions.texts)
            roots = list(dict.fromkeys([*roots, *filter(os.path.isdir, named), *bases]))
        for level, name in mentions.imports:
            if level:
                package = _whole(folder.joinpath(*[".."] * (level - 1)))
                self._import_from_package(package, name, roots)
            else:
                self._import(name, roots)
        for word in (word for text in mentions.texts for word in text.split()):
            if _SCRIPT.fullmatch(word):
                self._add(_whole(self._roots[0] / word))
                self._add(_whole(folder / word))

    def _import(self, name: str, roots: Sequence[Path]) -> None:
        parts = name.split(".")
        for root in [*roots, *_roots_in_the_environment(parts[0])]:
            found = dict(_modules_along(root, parts))
            for module, path in found.items():
                self._add_imported(module, path, roots)
            if found:
                return

    def _import_from_package(self, package: Path, name: str, roots: Sequence[Path]) -> None:
        known = (module for module, path in self.modules.items() if path.parent == package)
        neighbour = next(known, package.name + ".__init__")
        is_itself = self.modules.get(neighbour) == package / "__init__.py"
        prefix = neighbour if is_itself else neighbour.rpartition(".")[0]
        for module, path in _modules_along(package, name.split(".")):
            self._add_imported(f"{prefix}.{module}", path, roots)

    def _add_imported(self, module: str, path: Path, roots: Sequence[Path]) -> None:
        if not is_library(path) and _is_readable(path):
            self.modules.setdefault(module, path)
            self._add(path, roots)


def with_repository(folder: Path) -> list[Path]:
    """Return the folder, and the root of its git repository, from which pinned code imports too."""
    roots = (parent for parent in folder.parents if os.path.exists(parent / ".git"))
    root = next(roots, None)
    return [folder, root] if root else [folder]


def edited(digests: Mapping[str, str], folders: Sequence[str | Path]) -> list[str]:
    """Return the files in `digests` that the first folder to have them holds with other content."""
    found = []
    for name, digest in digests.items():
        paths = (Path(folder, name) for folder in folders)
        path = next(filter(_is_readable, paths), None)
        if path and _digest(path) != digest:
            found.append(name)
    return found


def is_library(path: Path) -> bool:
    """Say whether a file is part of Python, of coord or of an installed package."""
    if _INSTALLED.intersection(path.parts) or path.parent in _PROGRAMS:
        return True
    return any(path.is_relative_to(folder) for folder in (_STANDARD, *_OURS))


def _whole(path: str | Path) -> Path:
    return Path(os.path.abspath(path))


def _is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _digest(path: Path) -> str:
    # git may change the line endings of a checkout.
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _is_script(path: Path) -> bool:
    """Say whether a file is source code. A compiled program is not: `before` may build it."""
    if not _is_readable(path):
        return False
    if _SCRIPT.fullmatch(path.name):
        return True
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _modules_along(root: Path, parts: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Yield the packages and the module that importing a dotted name runs."""
    for count in range(1, len(parts) + 1):
        stem = root.joinpath(*parts[:count])
        paths = stem / "__init__.py", Path(f"{stem}.py")
        path = next(filter(os.path.isfile, paths), None)
        if path:
            yield ".".join(parts[:count]), path


def _roots_in_the_environment(top: str) -> list[Path]:
    """Return where Python would find a module: PYTHONPATH or an editable install may name it."""
    spec = None
    if top.isidentifier() and top != "__main__":
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(top)
    if spec and spec.submodule_search_locations:
        return [_whole(folder).parent for folder in spec.submodule_search_locations]
    if spec and spec.has_location:
        return [_whole(str(spec.origin)).parent]
    return []


@dataclass
class _Mentions:
    """What a Python source says of other files."""

    imports: list[tuple[int, str]] = field(default_factory=list)  # The leading dots, and the name.
    texts: list[str] = field(default_factory=list)  # Its strings that could be or hold a path.
    changes_the_path: bool = False


@lru_cache(512)
def _mentions(source: bytes) -> _Mentions:
    found = _Mentions(changes_the_path=b"sys.path" in source)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # Running it will say what is wrong.
        return found
    imports_by_name = b"import_module" in source or b"__import__" in source
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found.imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            found.imports += [(node.level, prefix + alias.name) for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value.isprintable():
                found.texts.append(node.value)
            if imports_by_name and re.fullmatch(r"\w[\w.]*", node.value):
                found.imports.append((0, node.value))
    return found
