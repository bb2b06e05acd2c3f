"""A COORD_HOME as the release with journal 2 left it, with one study killed in mid-run.

Never regenerate this fixture.
"""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.stack


def with_keys_of(earlier, today):
    """Leave out the keys that were added since."""
    if isinstance(earlier, dict):
        return {key: with_keys_of(value, today[key]) for key, value in earlier.items()}
    if isinstance(earlier, list):
        return [with_keys_of(*pair) for pair in zip(earlier, today, strict=True)]
    return today


def test_its_files_find_its_studies_which_predict_as_they_did_and_go_on(machine):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/home-2.tar.xz") as archive:
        archive.extractall(machine.folder, filter="data")
    expected = json.loads((machine.folder / "expected.json").read_text())
    for name, info in expected["info"].items():
        found = machine.json("info", f"{name}.json") | {"folder": info["folder"]}
        assert with_keys_of(info, found) == info and found["expected"] is None
    for name in "finished", "ensemble":
        machine.run("predict", f"{name}.json", "table.csv", "--out", "out.csv")
        now, then = (pd.read_csv(machine.folder / file) for file in ("out.csv", f"{name}.csv"))
        # The ensemble has XGBoost's trees, which that library summed in 32 bits.
        pd.testing.assert_frame_equal(now, then, rtol=1e-6 if name == "ensemble" else 1e-12)

    was, done = expected["info"]["interrupted"], machine.json("submit", "interrupted.json")
    assert (done["study"], done["state"]) == (was["study"], "finished")
    assert was["counts"]["trials"] < done["counts"]["trials"] == 40
    jobs = machine.json("trials", "interrupted.json")
    assert expected["jobs"] and all(job in jobs for job in expected["jobs"])
    assert any(job["resumed_from"] for job in jobs) and not done["counts"]["failed"]
