import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = "coord", "coordinator", "workers"


@pytest.mark.stack
@pytest.mark.parametrize(
    ("file", "imported", "contract"),
    [
        ("coord/data/tables.py", "coord.client.study", "imports only those below it"),
        ("coord/data/columns.py", "coord.data.dataset", "No import circle, at any depth"),
        ("workers/app.py", "coordinator.scheduler", "and not each other"),
        ("coord/model.py", "coord.boosters.xgboost.info", "its library and its modules"),
    ],
)
def test_lint_sees_a_wrong_import_inside_a_function(tmp_path, file, imported, contract):
    for top in SOURCE:
        shutil.copytree(ROOT / top, tmp_path / top, ignore=shutil.ignore_patterns("*.pyc"))
    with (tmp_path / file).open("a") as source:
        source.write(f"def late():\n    import {imported}\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and f"{contract} BROKEN" in done.stdout
