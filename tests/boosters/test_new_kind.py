"""A new kind of member is one folder and one line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def test_ridge_regression_works_with_its_folder_and_one_line(tmp_path):
    for folder in "coord", "coordinator", "workers", "tests/support":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "tests/__init__.py").touch()

    shutil.copytree(HERE / "ridge", tmp_path / "coord/boosters/ridge")
    table = tmp_path / "coord/schema/booster_names.py"
    table.write_text(table.read_text().replace("Literal[\n", 'Literal[\n    "ridge",\n'))

    shutil.copy(HERE / "with_ridge.py", tmp_path)
    command = [sys.executable, "-m", "pytest", "-q", "--basetemp=scratch", "with_ridge.py"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
