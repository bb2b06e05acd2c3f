"""The contracts in pyproject.toml see a wrong import, even inside a function."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.stack

ROOT = Path(__file__).parents[1]
PACKAGES = "coord", "coordinator", "workers"
# A new file, a module that it must not import, and the end of the name of the contract.
WRONG_IMPORTS = [
    ("coord/data/upward.py", "coord.client", "imports only those below it"),
    ("coord/base/hen.py", "coord.base.egg", "No import circle, at any depth"),
    ("workers/sideways.py", "coordinator", "and not each other"),
    ("coord/boosters/xgboost/nosy.py", "coord.boosters.lightgbm.kind", "nothing of each other"),
    ("coord/cli/prying.py", "xgboost", "its library and its modules"),
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Give what import-linter says of a copy of the source that has all the wrong imports."""
    folder = tmp_path_factory.mktemp("layout")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("*.pyc"))
    (folder / "coord/base/egg.py").write_text("import coord.base.hen\n")
    for file, module, _ in WRONG_IMPORTS:
        (folder / file).write_text(f"def late():\n    import {module}\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1
    return done.stdout


@pytest.mark.parametrize(("file", "module", "contract"), WRONG_IMPORTS)
def test_lint_sees_a_wrong_import_inside_a_function(report, file, module, contract):
    assert f"{contract} BROKEN" in report
    assert f".{Path(file).stem} " in report
