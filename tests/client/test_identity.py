"""A result belongs to its code and its data, and stored code runs only if it is allowed."""

import json
import os
import shutil
from pathlib import Path

import pytest

import coord
from coord.base import codebase
from coord.client import resolve, start
from coord.schema import Note
from tests.support import samples

pytestmark = pytest.mark.stack
SPACE = {"x": {"type": "float", "low": 0, "high": 1}}
QUICK = {"search": {"algorithm": "none", "max_budget": 5}}


def script_study(warm, tmp_path, loss):
    Path("score.sh").write_text(f"echo loss={loss}")
    trial = {"command": ["sh", "score.sh", tmp_path.name]}
    return warm.write(
        {"name": tmp_path.name, "trial": trial, "space": SPACE, "stop": {"trials": 1}}
    )


def table_study(warm, seed, **keys):
    samples.frame("binary", 200, seed).to_csv("train.csv", index=False)
    data = {"train": "train.csv", "label": "y"}
    return warm.write({"name": f"identity-{seed}", "data": data} | QUICK | keys)


def test_edited_script_is_a_new_study_and_the_old_one_comes_back_with_its_code(warm, tmp_path):
    first = warm.json("submit", file := script_study(warm, tmp_path, 1))
    Path("score.sh").write_text("echo loss=2")
    assert first["study"] in warm.run("best", file, status=2).stderr
    done = warm.run("submit", file, "--json")
    assert json.loads(done.stdout)["best"]["value"] == 2 and '"score.sh" changed' in done.stderr
    assert warm.json("submit", "--from", first["study"])["best"]["value"] == 2
    Path("grid.json").write_text(json.dumps({"base": str(file)}))
    Path("score.sh").write_text("echo loss=1")
    [row] = warm.json("grid", "grid.json")["studies"]
    assert row["study"] == first["study"]


def test_study_from_before_code_was_hashed_goes_on_only_if_its_code_is_older(warm, tmp_path):
    file = script_study(warm, tmp_path, 1)
    os.utime("score.sh", (1e9, 1e9))
    with pytest.MonkeyPatch.context() as released:
        released.setattr(codebase.Codebase, "digests", lambda _: {})
        old = warm.json("submit", file)["study"]
    further = warm.json("submit", file, "stop.trials=2")
    assert (further["study"], further["counts"]["trials"]) == (old, 2)
    Path("score.sh").write_text("echo loss=2")
    assert warm.json("submit", file)["best"]["value"] == 2


def test_changed_file_has_no_model_and_a_file_without_its_table_keeps_its_own(warm):
    first = warm.json("submit", file := table_study(warm, 400))
    shutil.copy("train.csv", "new.csv")
    predictions = warm.run("predict", file, "new.csv").stdout
    samples.frame("binary", 200, 401).to_csv("train.csv", index=False)
    uses = [("predict", "new.csv"), ("evaluate", "new.csv"), ("report", "--out", "r.html")]
    for command, *rest in [*uses, ("package", "--format", "python", "--out", "wheel")]:
        assert f"name {first['study']}" in warm.run(command, file, *rest, status=2).stderr

    Path("train.csv").unlink()
    assert warm.run("predict", file, "new.csv").stdout == predictions
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | {"metric": "auc"}))
    assert '"identity-400"' in warm.run("predict", file, "new.csv", status=2).stderr
    shutil.copy("new.csv", "train.csv")
    assert "as it stands" in warm.run("predict", file, "new.csv", status=2).stderr


def test_named_file_that_ran_with_overrides_finds_that_study_until_it_changes(warm):
    study = warm.json("submit", file := table_study(warm, 410), "search.seed=4")["study"]
    assert warm.json("info", file)["study"] == study
    samples.frame("binary", 200, 411).to_csv("train.csv", index=False)
    warm.run("info", file, status=2)


def test_notes_of_a_study_with_old_defaults_describe_its_stored_plan(warm, monkeypatch):
    rows = f"Train: {resolve(file := table_study(warm, 420)).dataset.rows} rows"
    warm.run("submit", file)
    monkeypatch.setattr("coord.data.splitting.VALID_SHARE", 0.4)
    today, told = resolve(file), list[Note]()
    start(today, tell=told.append).close()
    assert rows not in " ".join(today.notes) and rows in " ".join(told)
    assert "held out" in " ".join(today.notes) and "held out" not in " ".join(told)


def test_file_finds_its_study_though_a_later_check_refuses_its_table(warm, monkeypatch):
    def refuse(*_):
        raise coord.InputError("a new check fails.")

    samples.frame("binary", 100, 441).to_csv("test.csv", index=False)
    file = table_study(warm, 440, data={"train": "train.csv", "test": "test.csv", "label": "y"})
    study = warm.json("submit", file)["study"]
    monkeypatch.setattr("coord.data.dataset.load", refuse)
    assert warm.json("info", file)["study"] == study
    samples.frame("binary", 100, 442).to_csv("test.csv", index=False)
    assert "a new check fails" in warm.run("info", file, status=2).stderr


def test_stored_metric_runs_only_with_allow_code(warm, tmp_path):
    mark = str(tmp_path / "ran")

    def cost(y_true, y_pred):
        open(mark, "w").close()
        return float(abs(y_true - y_pred).mean())

    keys = json.loads(Path(table_study(warm, 430)).read_text())
    study = coord.submit(keys | {"metric": cost, "direction": "min"}).wait().signature
    Path(mark).unlink()
    samples.frame("binary", 200, 431).to_csv("later.csv", index=False)
    for command in (
        ("submit", "--from", study),
        ("run", "--from", study),
        ("refit", study, "later.csv"),
    ):
        assert "--allow-code" in warm.run(*command, status=2).stderr
    assert not Path(mark).exists()
    assert warm.json("submit", "--from", study, "--allow-code")["study"] == study
    assert warm.json("refit", study, "later.csv", "--allow-code")["comparison"]["rows"] == 40
    assert warm.json("submit", "--from", study, "metric=auc")["metric"] == "auc"


def test_pasted_command_runs_only_with_allow_code(warm, tmp_path):
    study = warm.json("submit", script_study(warm, tmp_path, 1))["study"]
    text = warm.run("export", study, "--spec").stdout
    warm.run("clean", study, "--delete-models")
    shutil.rmtree(warm.home / "trusted")  # Now it is as on a colleague's machine.
    warm.run("import", text)
    assert "sh score.sh" in warm.run("submit", "--from", study, status=2).stderr
    assert warm.json("submit", "--from", study, "--allow-code")["best"]["value"] == 1
