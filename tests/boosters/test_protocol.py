"""Every kind's folder has just what it declares, and no code outside it knows its name."""

import ast
import inspect
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

import coord
from coord import boosters
from coord.boosters import protocol
from coord.schema import BOOSTERS

ROOT = Path(coord.__file__).parents[1]
PORTABLE_MODULES = list(ROOT.glob("coord/boosters/*/portable.py"))
PROTOCOLS = {
    "training": protocol.Trainer,
    "batches": protocol.Batched,
    "rescaling": protocol.Rescaling,
    "gpu": protocol.GpuProbe,
    "distributed": protocol.Distributed,
    "explaining": protocol.Explaining,
    "trees": protocol.HasTrees,
    "graph": protocol.Operators,
    "script": protocol.Script,
}


def declared_modules(kind):
    objectives = kind.objectives
    is_declared = {
        "training": True,
        "batches": kind.takes_batches,
        "rescaling": objectives.on_any_scale + objectives.at_any_origin + objectives.on_log_scale,
        "gpu": kind.gpu,
        "distributed": kind.actors,
        "explaining": kind.explains,
        "trees": kind.has_trees,
        "graph": kind.has_graph,
        "script": kind.has_script,
    }
    return {module for module in PROTOCOLS if is_declared[module]}


@cache
def source_nodes():
    """Return every node of every source file, by the file's path in the repository."""
    packages = ROOT / "coord", ROOT / "coordinator", ROOT / "workers"
    files = [file for package in packages for file in package.rglob("*.py")]
    return {file.relative_to(ROOT): list(ast.walk(ast.parse(file.read_text()))) for file in files}


def imported_packages(nodes):
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "." for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names}


def test_every_folder_is_in_the_table():
    folders = {file.parent.name for file in ROOT.glob("coord/boosters/*/kind.py")}
    assert folders == set(BOOSTERS)


@pytest.mark.parametrize("name", BOOSTERS)
def test_folder_has_the_modules_that_it_declares_and_they_follow_the_protocol(name):
    present = {file.stem for file in ROOT.glob(f"coord/boosters/{name}/*.py")}
    declared = declared_modules(boosters.kind(name))
    assert present & PROTOCOLS.keys() == declared
    for module_name in declared:
        module, wanted = (
            import_module(f"coord.boosters.{name}.{module_name}"),
            PROTOCOLS[module_name],
        )
        assert [key for key in inspect.get_annotations(wanted) if not hasattr(module, key)] == []
        for key, method in vars(wanted).items():
            if not key.startswith("_"):
                _, *parameters = inspect.signature(method).parameters
                assert list(inspect.signature(getattr(module, key)).parameters) == parameters


@pytest.mark.parametrize("name", [file.parent.name for file in sorted(PORTABLE_MODULES)])
def test_portable_module_imports_nothing_of_coords(name):
    imported = imported_packages(source_nodes()[Path(f"coord/boosters/{name}/portable.py")])
    assert "numpy" in imported and "coord" not in imported


def test_kinds_have_model_files_of_their_own():
    assert len(set(boosters.MODEL_FILES.values())) == len(BOOSTERS)


@pytest.mark.parametrize("name", [name for name in BOOSTERS if boosters.kind(name).extra])
def test_only_its_folder_imports_an_optional_library(name):
    library = boosters.kind(name).library
    importers = [
        file for file, nodes in source_nodes().items() if library in imported_packages(nodes)
    ]
    outside = {str(file) for file in importers if file.parent.name != name}
    assert importers and outside <= {"coord/local/gpu_check.py"}  # That one runs alone.


def test_only_the_table_holds_a_kinds_name():
    holders = {
        str(file)
        for file, nodes in source_nodes().items()
        for node in nodes
        if isinstance(node, ast.Constant)
        and node.value in BOOSTERS
        and file.parent.name not in (node.value, "upgrade")  # That knows what releases stored.
    }
    assert holders == {
        "coord/schema/booster_names.py",
        "coord/local/gpu_check.py",  # That one runs alone.
    }
