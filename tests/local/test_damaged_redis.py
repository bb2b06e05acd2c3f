"""The local stack starts, and its studies come back, whatever has happened to Redis's files."""

import json
import os
import shutil
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from coord.local import append_only
from tests.support.machines import Machine

COMMAND = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$6\r\nnäïf\r\n".encode()


@given(st.integers(0, 9 * len(COMMAND)), st.sampled_from([bytes(50), b"\xff\xfe"]))
@example(59, b"\xff\xfe")  # Just after a character that two blocks share.
def test_log_is_cut_before_its_damage_and_kept_whole_in_a_copy(tmp_path_factory, place, junk):
    folder, whole = tmp_path_factory.mktemp("redis"), COMMAND * 10
    log = folder / "appendonly.aof"
    with mock.patch.object(append_only, "BLOCK_BYTES", 29):
        log.write_bytes(whole)
        assert not append_only.mend(folder, has_run=True)
        damaged = whole[:place] + junk + whole[place + len(junk) :]
        log.write_bytes(damaged)
        assert "set aside" in append_only.mend(folder, has_run=True)
    kept = log.read_bytes()
    assert kept.rstrip(b"\0") == whole[: len(kept.rstrip(b"\0"))] and len(kept) > place - 2
    assert [copy.read_bytes() for copy in folder.glob("*.damaged-*")] == [damaged]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tables):
    """A home with one finished study, its rows and its predictions."""
    with Machine(tmp_path_factory.mktemp("trained")) as machine:
        search = {"algorithm": "random", "max_budget": 5}
        study = {"name": "s", "data": tables["binary"], "search": search, "stop": {"trials": 4}}
        file = machine.write(study)
        machine.run("submit", file)
        predictions = machine.json("predict", "s", tables["binary"]["valid"])
        return machine.home, file, machine.json("trials", "s"), predictions


def overwrite(path, place, junk):
    with path.open("r+b") as file:
        file.seek(place)
        file.write(junk)


def in_an_event(log):
    overwrite(log, log.read_bytes().rindex(b'"kind":"finished"'), bytes(40))


DAMAGE = {
    "zeros in the middle": lambda log: overwrite(log, log.stat().st_size // 2, bytes(4096)),
    "zeros inside an event": in_an_event,
    "text at the start": lambda log: overwrite(log, 0, b"not a command"),
    "cut short": lambda log: os.truncate(log, log.read_bytes().index(b'"finished"')),
    "bad base": lambda log: next(log.parent.glob("*.base.*")).write_bytes(bytes(4096)),
    "no base": lambda log: next(log.parent.glob("*.base.*")).unlink(),
    "bad manifest": lambda log: next(log.parent.glob("*.manifest")).write_bytes(bytes(88)),
    "no manifest": lambda log: next(log.parent.glob("*.manifest")).unlink(),
}


@pytest.mark.stack
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_file_is_set_aside_and_the_study_comes_back(machine, trained, damage):
    home, _, rows, _ = trained
    shutil.copytree(home, machine.home)
    [log] = machine.home.glob("redis/appendonlydir/*.incr.aof")
    DAMAGE[damage](log)
    damaged = log.read_bytes()
    shown = machine.run("status")
    assert "set aside" in shown.stderr and "back from its folder" in shown.stderr
    assert "finished" in shown.stdout
    kept = [*machine.home.glob("redis/*.damaged-*"), *machine.home.glob("redis/*.damaged-*/*")]
    assert damaged in [path.read_bytes() for path in kept if path.is_file()]
    again = machine.run("trials", "s", "--json")
    assert not again.stderr and json.loads(again.stdout) == rows


@pytest.mark.stack
def test_study_is_not_trained_again_when_redis_has_lost_all_its_files(machine, trained):
    home, file, rows, _ = trained
    shutil.copytree(home, machine.home, ignore=shutil.ignore_patterns("redis"))
    assert "back from its folder" in machine.run("submit", file).stderr
    assert machine.json("trials", "s") == rows


@pytest.mark.stack
@pytest.mark.parametrize("is_mid_line", [True, False])
def test_model_predicts_when_its_journal_is_cut_and_redis_has_lost_it(
    machine, trained, tables, is_mid_line
):
    home, file, _, predictions = trained
    shutil.copytree(home, machine.home, ignore=shutil.ignore_patterns("redis"))
    [journal] = machine.home.glob("studies/*/journal.jsonl")
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines[:9]) + (lines[9][:20] if is_mid_line else b""))
    for study in "s", file:
        done = machine.run("predict", study, tables["binary"]["valid"], "--json")
        assert json.loads(done.stdout) == predictions and "journal.jsonl" in done.stderr
    assert "journal.jsonl" in machine.run("trials", "s", status=2).stderr.splitlines()[-1]
