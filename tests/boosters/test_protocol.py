"""Every booster's folder is whole, and no code outside it knows its name."""

import ast
import inspect
from pathlib import Path

import pytest

import coord
from coord import boosters
from coord.boosters import protocol
from coord.schema.spec import BOOSTERS

ROOT = Path(coord.__file__).parents[1]
PARTS = {"info": "Info", "spaces": "Spaces", "script": "Script", "module": "Trainer"}
PARTS |= {"distributed": "Distributed"}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("name", BOOSTERS)
def test_folder_follows_the_protocol(name, part):
    if part == "distributed" and not boosters.info(name).SHARES_JOBS:
        assert not (ROOT / "coord/boosters" / name / "distributed.py").exists()
        return
    module, wanted = getattr(boosters, part)(name), getattr(protocol, PARTS[part])
    assert [key for key in inspect.get_annotations(wanted) if not hasattr(module, key)] == []
    for key, method in vars(wanted).items():
        if not key.startswith("_"):
            _, *parameters = inspect.signature(method).parameters
            assert list(inspect.signature(getattr(module, key)).parameters) == parameters


def test_only_the_table_holds_a_boosters_name():
    files = (
        file for top in ("coord", "coordinator", "workers") for file in (ROOT / top).rglob("*.py")
    )
    found = {
        str(file.relative_to(ROOT))
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant)
        and node.value in BOOSTERS
        and node.value != file.parent.name
    }
    assert found == {"coord/schema/spec.py", "coord/local/gpu_check.py"}  # That one runs alone.
