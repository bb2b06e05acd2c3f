"""`export`, `import` and `clean`, and a study whose Redis is gone."""

import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import coord
from tests.support import samples
from tests.support.machines import Machine, echo_study
from tests.support.rig import free_port

pytestmark = pytest.mark.stack

RUNGS = {"algorithm": "asha", "min_budget": 3, "max_budget": 27}


def submitted(warm, seed, trials=6):
    samples.frame("binary", 500, seed).to_csv(f"{seed}.csv", index=False)
    study = {"name": f"n{seed}", "data": {"train": f"{seed}.csv", "label": "y"}, "search": RUNGS}
    return warm.json("submit", warm.write(study), f"stop.trials={trials}")


def test_imported_study_lists_predicts_and_goes_on_under_an_empty_home(warm, tmp_path):
    info = submitted(warm, 101)
    study, table = info["study"], Path("new.csv").absolute()
    Path("101.csv").rename(table)
    warm.run("export", "n101", "--out", "it.zip")
    with Machine(tmp_path / "elsewhere") as other:
        other.run("up")
        imported = other.json("import", tmp_path / "it.zip")
        assert imported | {"folder": info["folder"]} == info
        for arguments in ("trials", "n101"), ("predict", study, table), ("logs", study):
            assert other.json(*arguments) == warm.json(*arguments)
        assert "here already" in other.run("import", tmp_path / "it.zip").stderr
        longer = other.json("submit", "--from", study, "stop.trials=20")
        rows, before = other.json("trials", study), warm.json("trials", study)
        assert (longer["study"], longer["counts"]["trials"]) == (study, 20)
        assert rows[: len(before)] == before and len({str(r["config"]) for r in rows}) == 20
        assert all(row["resumed_from"] for row in rows if row["rung"])
        other.run("export", study, "--out", tmp_path / "back.zip")
    assert warm.json("import", "back.zip")["counts"] == longer["counts"]


def test_spec_restores_a_signature_and_import_runs_nothing(warm, tmp_path):
    file = warm.write(echo_study(tmp_path.name, script='touch ran; echo "loss=$1"'))
    study = warm.json("submit", file)["study"]
    text = warm.run("export", study, "--spec").stdout
    warm.run("export", study)
    assert len(text) < 800 and len(text.splitlines()) == 1
    Path("ran").unlink()
    warm.run("clean", study, "--delete-models")
    wrapped = "\n".join(text[start : start + 70] for start in range(0, len(text), 70))
    found = json.loads(warm.run("import", "-", "--json", stdin=wrapped).stdout)
    assert (found["study"], found["state"], found["counts"]["trials"]) == (study, "queued", 0)
    assert coord.import_study(f"{study}.zip").state == "finished"
    warm.run("submit", warm.write(echo_study(f"{tmp_path.name}-later")))
    assert not Path("ran").exists()
    assert warm.json("submit", "--from", study, "stop.trials=3")["counts"]["done"] == 3
    assert "cut or changed" in warm.run("import", text[:-30], status=2).stderr


def test_spec_of_a_booster_study_runs_on_the_same_table_in_another_place(warm):
    samples.frame("binary", 300, 102).to_csv("a.csv", index=False)
    file = warm.write({"data": {"train": "a.csv", "label": "y"}, "stop": {"trials": 1}})
    first = warm.json("submit", file)
    text = warm.run("export", file, "--spec").stdout
    warm.run("clean", file, "--delete-models")
    Path("a.csv").rename("b.csv")
    warm.run("import", text)
    again = warm.json("submit", "--from", first["study"], "data.train=b.csv")
    assert (again["study"], again["best"]) == (first["study"], first["best"])


def test_archive_that_reaches_outside_its_study_is_refused_whole(warm):
    study = submitted(warm, 103, 2)["study"]
    warm.run("export", study, "--out", "good.zip")
    warm.run("clean", study, "--delete-models")
    with zipfile.ZipFile("good.zip") as archive:
        good = {name: archive.read(name) for name in archive.namelist()}
    journal, data = good["journal.jsonl"], next(n for n in good if n.endswith(".parquet"))
    for changes, expected in [
        ({"store/../../escaped": b""}, "outside the study"),
        ({"/escaped": b""}, "outside the study"),
        ({f"store/studies/{'0' * 16}/x/1.model": b""}, "outside the study"),
        ({"journal.jsonl": journal.replace(f"studies/{study}".encode(), b"studies/x")}, "outside"),
        ({"journal.jsonl": journal.replace(b'"seed":0', b'"seed":1')}, "damaged at line 2"),
        ({"journal.jsonl": journal[:-40]}, "damaged at line"),
        ({data: good[data][:-9]}, "is not what its name says"),
        ({"coord-export.json": b"[]"}, "it is no export"),
    ]:
        with zipfile.ZipFile("bad.zip", "w") as archive:
            for name, content in (good | changes).items():
                archive.writestr(name, content)
        assert expected in warm.run("import", "bad.zip", status=2).stderr
    Path("bad.zip").write_bytes(Path("good.zip").read_bytes()[:-50])
    assert "damaged" in warm.run("import", "bad.zip", status=2).stderr
    assert not list(warm.home.parent.rglob("escaped")) and not list(warm.home.rglob(f"*{study}*"))


def test_clean_follows_its_rule_and_keeps_the_best_model_unless_told(warm):
    info = submitted(warm, 104, 12)
    study, store = info["study"], warm.home / "store"
    twin = warm.json("submit", "--from", study, "search.eta=2", "stop.trials=1")["study"]
    predictions = warm.json("predict", study, "104.csv")

    def files():
        return {path for path in (store / "studies" / study).rglob("*") if path.is_file()}

    before = files()
    for rule in ["--older-than", "1h"], ["--keep-last", 2], ["--state", "failed"]:
        assert warm.json("clean", study, *rule)["studies"] == []
    [planned] = warm.json("clean", study, "--dry-run")["studies"]
    assert files() == before
    assert warm.json("clean", study)["studies"] == [planned]
    assert len(before - files()) == planned["files"] > 0
    shutil.rmtree(info["folder"])
    assert warm.json("predict", study, "104.csv") == predictions
    assert warm.json("submit", "--from", study, "stop.trials=16")["counts"]["failed"] == 0

    assert "--all" in warm.run("clean", "--delete-models", status=2).stderr
    train = store / f"data/{info['provenance']['data']['train']}.parquet"
    warm.run("clean", study, "--delete-models")
    assert "no study" in warm.run("info", study, status=2).stderr
    assert not files() and train.exists()
    warm.run("clean", twin, "--delete-models")
    assert not train.exists()


def test_study_folder_is_readable_when_redis_is_gone(warm):
    info = submitted(warm, 105, 3)
    rows, gone = (
        warm.json("trials", "n105"),
        {"COORD_REDIS_URL": f"redis://127.0.0.1:{free_port()}"},
    )
    shown = warm.run("trials", "n105", "--json", **gone)
    assert json.loads(shown.stdout) == rows and "This is from its folder" in shown.stderr
    shutil.copytree(info["folder"], "copy")
    assert json.loads(warm.run("best", "copy", "--json", **gone).stdout) == info["best"]
    assert len(warm.run("predict", "n105", "105.csv", **gone).stdout.splitlines()) == 501
    warm.run("export", "copy", "--out", "it.zip", **gone)
    assert "needs its Redis" in warm.run("cancel", "copy", status=1, **gone).stderr
    with pytest.raises(coord.InputError, match="damaged at line"):
        Path("copy/journal.jsonl").write_text("{}")
        coord.load_study("copy")


def test_archive_of_format_1_imports_predicts_and_goes_on(warm):
    stored = Path(__file__).parents[1] / "fixtures/format-2"
    before = json.loads((stored / "folds.info.json").read_text())
    warm.run("import", stored / "folds.zip")
    assert warm.json("info", before["study"])["best"] == before["best"]
    warm.run("predict", before["study"], stored / "table.csv", "--out", "out.csv")
    pd.testing.assert_frame_equal(*map(pd.read_csv, ("out.csv", stored / "folds.predictions.csv")))
    after = warm.json("submit", "--from", before["study"], "stop.trials=5")
    assert (after["study"], after["counts"]["trials"]) == (before["study"], 5)
