"""Find the files of a user's code by reading it. Nothing here runs any of it.

A file belongs to the code if the study names it, or if such a file imports or names it. Installed
libraries do not belong to it, and neither do the data and the results that a command names.
"""

import hashlib
import importlib.util
import itertools
import os
import re
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from coord.base.mentions import Mentions, mentions_in

_SCRIPT_NAME = re.compile(
    r""".*\.(
    py|ipynb|sh|bash|zsh|r|rmd|jl|[cm]?js|ts|pl|rb|lua|php|m|awk|sql|stan
    |jar|java|scala|go|rs|c|cc|cpp|cu|h|hpp|f90|mk
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_SETTINGS_NAME = re.compile(r".*\.(ya?ml|toml|ini|cfg|conf)", re.IGNORECASE)
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|(ba|da|z|k)?sh|Rscript|julia|node|perl|ruby|lua")
_PATH_LIKE_WORD = re.compile(r"[\w./+@~-]+")
_SHEBANG_BYTES = 200

_OUR_PACKAGES = [Path(__file__).parents[2] / name for name in ("coord", "coordinator", "workers")]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_INSTALL_FOLDERS = {"site-packages", "dist-packages", "node_modules"}
_PROGRAM_FOLDERS = [Path(sysconfig.get_path("scripts")), Path("/bin"), Path("/usr/bin")]
_ELSEWHERE = "elsewhere:"  # Before the name of a file that is outside the study's folder.


class Codebase:
    """The files that have been reached so far.

    Code imports from `folders`, the first of which is the study's. `outputs` are files that the
    code writes. They never count, whatever their kind.
    """

    def __init__(self, folders: Sequence[str | Path], outputs: Sequence[str] = ()) -> None:
        self._roots = [_absolute(folder) for folder in folders]
        self._study_folder = self._roots[0]
        self._outputs = {_absolute(self._study_folder / name) for name in outputs}
        self.files: list[Path] = []
        self.modules: dict[str, Path] = {}  # Those of the files that are imported, by name.

    def digests(self) -> dict[str, str]:
        """Return each file's hash, under a name that stays the same if the folder moves."""
        digests = {}
        for index, path in enumerate(self.files):
            if path.is_relative_to(self._study_folder):
                name = path.relative_to(self._study_folder).as_posix()
            else:
                name = f"{_ELSEWHERE}{index}:{path.name}"
            digests[name] = _digest(path)
        return digests

    def add_module(self, name: str) -> None:
        """Add the module of that name, if it is the user's, with all that it reaches."""
        self._add_import(name, self._roots)

    def add_source(self, text: str) -> None:
        """Add all that this Python source reaches."""
        self._follow_python(mentions_in(text.encode()), self._study_folder, self._roots)

    def add_command(self, arguments: Sequence[str]) -> None:
        """Add the scripts and the settings files that a command names, with all that they reach."""
        for argument in arguments:
            option_value = argument.partition("=")[2]  # As in --config=train.yaml.
            for word in argument, option_value:
                path = _absolute(self._study_folder / word)
                if _is_script(path) or _SETTINGS_NAME.fullmatch(word):
                    self._add_file(path)
        self._follow_words(" ".join(arguments), [self._study_folder])
        for flag, source in itertools.pairwise(arguments):
            if flag == "-c":
                self.add_source(source)

    def _add_file(self, path: Path, roots: Sequence[Path] | None = None) -> None:
        """Add a file. One that has no `roots` is run as a script, and imports from its folder."""
        if path in self.files or path in self._outputs or not _is_users_file(path):
            return
        self.files.append(path)
        content = path.read_bytes()
        if _is_python(path, content):
            roots = roots or [path.parent, *self._roots]
            self._follow_python(mentions_in(content), path.parent, roots)
        elif not _SETTINGS_NAME.fullmatch(path.name) and b"\0" not in content:
            self._follow_words(content.decode(errors="replace"), [self._study_folder, path.parent])

    def _follow_words(self, text: str, folders: list[Path]) -> None:
        """Add what a command line or a script in any language names, from any of the folders."""
        for previous, word in itertools.pairwise(["", *_PATH_LIKE_WORD.findall(text)]):
            if previous == "cd":
                folders = [*folders, _absolute(folders[0] / word)]
            if previous == "-m":
                self._add_import(f"{word}.__main__", [*folders, *self._roots])
            if word == "make":
                names = ["Makefile", "makefile"]
                is_run = True
            else:
                # The word may follow a variable, as in "$(dirname "$0")/train.py".
                names = [word, word.partition("/")[2]]
                is_run = bool(_INTERPRETER.fullmatch(os.path.basename(previous)))
            for folder, name in itertools.product(folders, names):
                path = _absolute(folder / name)
                if is_run or _is_script(path):
                    self._add_file(path)

    def _follow_python(self, mentions: Mentions, folder: Path, roots: Sequence[Path]) -> None:
        """Add what the Python source in that folder imports or names."""
        if mentions.changes_sys_path:
            roots = self._with_likely_additions(roots, mentions.strings, folder)
        for imported in mentions.imports:
            if imported.level:
                steps_up = [".."] * (imported.level - 1)
                package = _absolute(folder.joinpath(*steps_up))
                self._add_relative_import(imported.name, package, roots)
            else:
                self._add_import(imported.name, roots)
        for word in " ".join(mentions.strings).split():
            if _SCRIPT_NAME.fullmatch(word):
                self._add_file(_absolute(self._study_folder / word))
                self._add_file(_absolute(folder / word))

    def _with_likely_additions(
        self, roots: Sequence[Path], strings: list[str], folder: Path
    ) -> list[Path]:
        """Return the roots, and then the folders that a source may be adding to `sys.path`."""
        bases = [folder, folder.parent, self._study_folder]
        named = [_absolute(base / string) for base, string in itertools.product(bases, strings)]
        return list(dict.fromkeys([*roots, *filter(os.path.isdir, named), *bases]))

    def _add_import(self, name: str, roots: Sequence[Path]) -> None:
        """Add the modules of a dotted name, from the first root that has any of them."""
        top_package = name.partition(".")[0]
        for root in [*roots, *_roots_in_environment(top_package)]:
            modules = _modules_along(name, root)
            for module, path in modules.items():
                self._add_imported(module, path, roots)
            if modules:
                return

    def _add_relative_import(self, name: str, package: Path, roots: Sequence[Path]) -> None:
        package_name = self._name_of_package(package)
        for module, path in _modules_along(name, package).items():
            self._add_imported(f"{package_name}.{module}", path, roots)

    def _name_of_package(self, folder: Path) -> str:
        """Return a package's dotted name, going by a module of it that has been imported."""
        for module, path in self.modules.items():
            if path == folder / "__init__.py":
                return module
            if path.parent == folder:
                return module.rpartition(".")[0]
        return folder.name

    def _add_imported(self, module: str, path: Path, roots: Sequence[Path]) -> None:
        if _is_users_file(path):
            self.modules.setdefault(module, path)
            self._add_file(path, roots)


def with_repository(folder: Path) -> list[Path]:
    """Return the folder, and the root of its git repository, from which pinned code imports too."""
    for parent in folder.parents:
        if os.path.exists(parent / ".git"):
            return [folder, parent]
    return [folder]


def edited(digests: Mapping[str, str], folders: Sequence[str | Path]) -> list[str]:
    """Return the files in `digests` that have changed, in the first folder that has each."""
    changed = []
    for name, digest in digests.items():
        paths = (Path(folder, name) for folder in folders)
        path = next(filter(_is_readable, paths), None)
        if path and _digest(path) != digest:
            changed.append(name)
    return changed


def is_library(path: Path) -> bool:
    """Tell whether a file is part of Python, of coord or of an installed package."""
    if _INSTALL_FOLDERS.intersection(path.parts) or path.parent in _PROGRAM_FOLDERS:
        return True
    return any(path.is_relative_to(folder) for folder in (_STANDARD_LIBRARY, *_OUR_PACKAGES))


def _absolute(path: str | Path) -> Path:
    """Return the path in full and without "..". Links are not followed."""
    return Path(os.path.abspath(path))


def _is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _is_users_file(path: Path) -> bool:
    return not is_library(path) and _is_readable(path)


def _digest(path: Path) -> str:
    # git may change the line endings of a checkout.
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _is_script(path: Path) -> bool:
    """Tell whether a file is source code. A compiled program is not: `before` may build it."""
    if not _is_readable(path):
        return False
    if _SCRIPT_NAME.fullmatch(path.name):
        return True
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _is_python(path: Path, content: bytes) -> bool:
    first_line = content[:_SHEBANG_BYTES].partition(b"\n")[0]
    return path.suffix == ".py" or (first_line.startswith(b"#!") and b"python" in first_line)


def _modules_along(name: str, root: Path) -> dict[str, Path]:
    """Return the packages and the module that importing a dotted name from the root would run."""
    parts = name.split(".")
    modules = {}
    for count in range(1, len(parts) + 1):
        stem = root.joinpath(*parts[:count])
        for path in stem / "__init__.py", Path(f"{stem}.py"):
            if os.path.isfile(path):
                modules[".".join(parts[:count])] = path
                break
    return modules


def _roots_in_environment(module: str) -> list[Path]:
    """Return where Python would find a module: PYTHONPATH or an editable install may name it."""
    if not module.isidentifier() or module == "__main__":
        return []
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return []
    if spec and spec.submodule_search_locations:
        return [_absolute(folder).parent for folder in spec.submodule_search_locations]
    if spec and spec.has_location:
        return [_absolute(str(spec.origin)).parent]
    return []
