"""A stored preprocessor may name modules that coord has moved, or names that it has lost."""

import hashlib
import importlib
import io
import json
import sys
import zipfile

import pyarrow as pa
import pytest

import coord
from coord.data import cell_types, preprocessing
from coord.data.columns import Column
from coord.upgrade.preprocessor import MOVED_MODULES, old_module_names

INPUTS = [Column(name="a", cells="number")]
TABLE = pa.table({"a": [1.0, 2.0]})
SOURCE = """
from coord.data.cell_types import is_number

class Prepare:
    def fit(self, x, y):
        self.test = is_number

    def transform(self, x):
        import coord.data.cell_types
        return x * (self.test("1") + coord.data.cell_types.is_number("2"))
"""


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Gives a package of format 1, as a release that had `coord.columns` wrote it."""
    (tmp_path / "old_names.py").write_text(SOURCE)
    with monkeypatch.context() as patch:
        patch.setattr(cell_types.is_number, "__module__", "coord.columns")
        package, _ = preprocessing.fit("old_names:Prepare", tmp_path, INPUTS, TABLE, None)
    (tmp_path / "old_names.py").unlink()
    state = zipfile.ZipFile(io.BytesIO(package)).read("state.skops")
    assert b'"coord.columns"' in zipfile.ZipFile(io.BytesIO(state)).read("schema.json")

    def with_source(source):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("about.json", json.dumps({"format": 1, "module": "old_names"}))
            archive.writestr("state.skops", state)
            archive.writestr("source.py", source.replace("coord.data.cell_types", "coord.columns"))
        return buffer.getvalue()

    return with_source


def test_stored_preprocessor_that_names_an_old_module_loads_and_runs(released, tmp_path):
    preprocessor = preprocessing.load(released(SOURCE), True, tmp_path)
    assert preprocessor.apply(INPUTS, TABLE)["a"].to_pylist() == [2, 4]
    assert "coord.columns" not in sys.modules and not hasattr(coord, "columns")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("coord.columns")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("import coord.shortlist", "coord.shortlist"),
        ("from coord.columns import vanished", "vanished"),
        ("import coord.tables; coord.tables.vanished", "vanished"),
    ],
)
def test_name_that_is_gone_is_named_with_a_way_out(released, tmp_path, line, named):
    with pytest.raises(coord.InputError, match=f"this release lacks: .*{named}.*submit"):
        preprocessing.load(released(line + SOURCE), True, tmp_path)


def test_each_old_name_gives_the_module_that_took_its_place():
    with old_module_names():
        for old, new in MOVED_MODULES.items():
            assert importlib.import_module(old).__name__ == new


def test_preprocessor_is_written_in_format_2_under_the_name_that_format_1_had(tmp_path):
    source = b"def double(x):\n    return 2 * x\n"
    (tmp_path / "doubling.py").write_bytes(source)
    package, _ = preprocessing.fit("doubling:double", tmp_path, INPUTS, TABLE, None)
    about = zipfile.ZipFile(io.BytesIO(package)).read("about.json")
    assert json.loads(about)["format"] == 2
    assert preprocessing.digest(package, "train") == hashlib.sha256(b"train" + source).hexdigest()
