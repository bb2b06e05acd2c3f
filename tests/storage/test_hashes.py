"""No harm to a folder's list of hashes turns the check off."""

import json
import shutil

import pytest

import coord
from coord import model
from coord.errors import InputError
from coord.storage import hashes
from tests.support import samples
from tests.support.studio import tuned

FRAME = samples.frame("regression", 300, 0)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COORD_HOME", str(home := tmp_path_factory.mktemp("hashed")))
        return tuned(home, {"train": FRAME, "label": "y"}).folder


@pytest.fixture
def copy(whole, tmp_path):
    assert model.is_whole(whole)
    return shutil.copytree(whole, tmp_path / "copy")


def edit_card(folder, **fields):
    card = folder / model.CARD
    card.write_text(json.dumps(json.loads(card.read_text()) | fields))


def assert_refused(folder):
    assert not model.is_whole(folder)
    with pytest.raises(InputError, match=hashes.SUMS):
        coord.load_model(folder)


def test_list_that_is_cut_anywhere_is_refused(copy):
    listed = (copy / hashes.SUMS).read_bytes()
    for length in range(len(listed) - 1):
        (copy / hashes.SUMS).write_bytes(listed[:length])
        assert_refused(copy)


def test_intervals_are_not_lost_with_their_line(copy):
    lines = (copy / hashes.SUMS).read_text().splitlines(keepends=True)
    (copy / hashes.SUMS).write_text("".join(one for one in lines if model.INTERVALS not in one))
    assert_refused(copy)


@pytest.mark.parametrize(
    ("fields", "deleted"),
    [
        ({}, []),
        ({"format": 3}, [model.INTERVALS, model.PROFILE]),
        ({"hashed": False}, [model.INTERVALS, model.PROFILE]),
        ({"format": 3, "hashed": False}, []),
    ],
)
def test_deleted_list_is_missed_while_anything_dates_the_folder(copy, fields, deleted):
    edit_card(copy, **fields)
    for name in hashes.SUMS, *deleted:
        (copy / name).unlink()
    assert_refused(copy)


def test_list_with_windows_line_ends_still_checks(copy, whole):
    listed = copy / hashes.SUMS
    listed.write_bytes(listed.read_bytes().replace(b"\n", b"\r\n"))
    found = coord.load_model(copy).predict_interval(FRAME)
    assert (found == coord.load_model(whole).predict_interval(FRAME)).all()
    edit_card(copy, task="ranking")
    assert_refused(copy)
