"""Programs that were written against a release find its modules and names."""

import io
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import coord
from coord import moves
from coord.schema.events import Job
from tests.support import samples
from tests.support.studio import tuned

LINES = (Path(__file__).parents[1] / "fixtures/released-names.txt").read_text().splitlines()
RELEASED = {module: names for module, *names in map(str.split, LINES)}
GONE = {"coord.booster_plan.plans", "coord.launch.unchanged", "coord.scaled_space.MIDDLE"}


def test_every_released_module_has_its_names():
    lacking = {
        f"{module}.{name}"
        for module, names in RELEASED.items()
        for found in [import_module(module)]
        for name in names
        if not hasattr(found, name)
    }
    assert len(RELEASED) > 180 and lacking == GONE


@pytest.mark.parametrize("old", [old for old in moves.MOVES if ":" not in old])
def test_old_path_gives_the_very_module_that_took_its_place(old):
    assert import_module(old) is import_module(moves.MOVES[old])
    assert import_module(old).__spec__.name == moves.MOVES[old]


def test_renamed_attribute_and_json_key_stay():
    job = Job(id="a", budget=1, bar=0.5, pruning_threshold=0.25)
    assert (job.bar, job.keep_threshold, job.rival) == (0.5, 0.5, 0.25)
    assert job.model_dump().items() >= {"bar": 0.5, "rival": 0.25}.items()


def test_name_that_never_was_is_still_an_error():
    with pytest.raises(ImportError):
        from coord.resolve import nothing  # noqa: F401


@pytest.mark.stack
@pytest.mark.parametrize(
    "code",
    [
        "from workers.room import Seat",
        "import coordinator.search.paced as p; p.Paced",
        "from coord import reading; import coord.reading.text; coord.reading.text.PIECE",
        "from coord.resolve import resolve",
    ],
)
def test_old_import_works_as_a_programs_first(code):
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


def test_stored_preprocessor_that_names_an_old_module_loads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old_names.py").write_text(
        "from coord.columns import is_number\n"
        "class Prepare:\n"
        "    def fit(self, x, y): self.test = is_number\n"
        "    def transform(self, x): return x[['age']] * self.test('1')\n"
    )
    frame = samples.frame("binary", 200, 0)
    data = {"train": frame, "label": "y", "preprocessor": "old_names:Prepare"}
    # Its state then names the function as the release did.
    monkeypatch.setattr(import_module("coord.columns").is_number, "__module__", "coord.columns")
    study = tuned(tmp_path, data)
    monkeypatch.undo()
    with zipfile.ZipFile(study.folder / "preprocessor.zip") as package:
        state = zipfile.ZipFile(io.BytesIO(package.read("state.skops")))
        assert b'"coord.columns"' in state.read("schema.json")
    found = coord.load_model(study.folder, allow_code=True).predict_proba(frame)[:, 1]
    assert pd.Series(found).groupby(frame.age).nunique().max() == 1 < len(set(found))
