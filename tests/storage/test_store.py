"""Removing a folder of the store while a job that is stopping still uses it."""

import os
from unittest import mock

import pytest

from coord.errors import CoordError
from coord.storage.store import Store, StoreError


@pytest.fixture
def store(tmp_path):
    store = Store(str(tmp_path))
    for name in "ab":
        store.write(f"study/logs/{name}", b"")
    return store


def interrupted(call, first):
    real, pending = getattr(os, call), [first]

    def late(*arguments, **keys):
        if pending:
            pending.pop()()
        return real(*arguments, **keys)

    return mock.patch.object(os, call, late)


def test_file_that_is_written_meanwhile_goes_too(store, tmp_path):
    with interrupted("rmdir", lambda: store.write("study/logs/c", b"")):
        store.remove("study")
    assert not (tmp_path / "study").exists()


def test_file_that_goes_meanwhile_does_not_end_the_removal(store, tmp_path):
    with interrupted("unlink", lambda: [store.remove(f"study/logs/{name}") for name in "ab"]):
        store.remove("study")
    assert not (tmp_path / "study").exists()


def test_lasting_error_is_reported(store):
    with (
        mock.patch.object(os, "rmdir", side_effect=PermissionError(13, "denied")),
        pytest.raises(StoreError, match="Cannot remove study .*denied"),
    ):
        store.remove("study")


@pytest.mark.parametrize("key", ["../x", "a/../../x", "/etc/x", "a//b", "a/.", "a\n", "a/*", ""])
def test_no_key_leads_out_of_the_store(tmp_path, key):
    with pytest.raises(CoordError, match="not a key"):
        Store(str(tmp_path)).write(key, b"")
