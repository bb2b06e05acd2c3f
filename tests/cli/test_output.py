import subprocess
import sys

from coord.cli.output import cell


def test_help_imports_nothing_heavy():
    heavy = "numpy pandas pyarrow pydantic ray celery redis lightgbm xgboost"
    code = "import sys, coord.cli; coord.cli.main(); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, "--help"], text=True)
    assert "Run a study and follow it" in output
    assert not set(heavy.split()) & set(output.splitlines()[-1].split())


def test_users_text_cannot_drive_the_terminal():
    assert cell({"a\x1b[2J": "Köln\n"}) == "a\\x1b[2J=Köln\\n"
