"""The same file and data find the same study, whatever the defaults become."""

import json

import pytest

from coord.client import resolve
from coord.data import splitting
from coord.planning import booster_plan
from tests.support import samples

TABLE = "a,y\n" + "".join(f"{n},{'uv'[n % 2]}\n" for n in range(30))
STUDY = {"data": {"train": "t.csv", "label": "y"}}


@pytest.fixture
def fingerprint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def of(*overrides, table=TABLE):
        for name in "t.csv", "copy.csv":
            (tmp_path / name).write_text(table)
        return resolve(STUDY, overrides).fingerprint

    return of


def change_defaults(monkeypatch):
    monkeypatch.setattr(booster_plan, "PACED_ROUNDS", 999)
    monkeypatch.setattr(splitting, "VALID_SHARE", 0.3)


def test_fingerprint_is_as_it_was_released(fingerprint, monkeypatch):
    change_defaults(monkeypatch)
    assert fingerprint() == "19fa289bbda4136cf048085267ab2e9019d02e1550a6ed85f82e10880cbe46e2"


def test_fingerprint_ignores_names_limits_and_places(fingerprint):
    settings = "name=n", "comment=c", "stop.trials=3", "resources.cpus=1", "search.max_parallel=2"
    assert fingerprint(*settings, "search.iterations=1", "data.train=copy.csv") == fingerprint()


def test_fingerprint_follows_every_key_and_byte(fingerprint):
    keys = "search.seed=1", "params.eta=0.1", "model=xgboost", "final.refit=true", "metric=auc"
    keys += "data.valid=t.csv", "data.valid.b=t.csv", "data.test=t.csv", "data.categorical=a"
    found = [fingerprint("data.split=random", key) for key in ("comment=c", *keys)]
    found += [fingerprint(), fingerprint(table=TABLE.replace("29", "30"))]
    assert len(set(found)) == len(found)


@pytest.mark.parametrize("kind", ["str", "category"])
def test_fingerprint_follows_a_frames_cells(kind):
    frame = samples.frame("binary", 50, 0)
    frames = frame, frame.copy(), frame.replace("Oslo", "Olso"), frame.assign(age=frame.age + 1)
    studies = ({"data": {"train": one.astype({"city": kind}), "label": "y"}} for one in frames)
    first, same, *others = (resolve(study).fingerprint for study in studies)
    assert first == same and len({first, *others}) == 3


def test_fingerprint_follows_what_a_preprocessor_reads(fingerprint, tmp_path):
    (tmp_path / "scaled.py").write_text("def by(x):\n    return x * float(open('factor').read())")
    found = set()
    for factor in "1", "2":
        (tmp_path / "factor").write_text(factor)
        found.add(fingerprint("data.preprocessor=scaled:by"))
    assert len(found) == 2


@pytest.mark.stack
def test_study_outlives_a_change_of_defaults_until_it_is_replaced(warm, monkeypatch):
    samples.frame("binary", 300, 77).to_csv("t.csv", index=False)
    file = warm.write(STUDY | {"stop": {"trials": 2}})
    first = warm.json("submit", file)
    change_defaults(monkeypatch)
    today = warm.json("check", file)["study"]
    assert warm.json("info", file)["study"] == first["study"] != today

    done = warm.run("submit", file, "stop.trials=4", "--json")
    further = json.loads(done.stdout)
    assert (further["study"], further["counts"]["trials"]) == (first["study"], 4)
    assert not further["counts"]["failed"] and "keeps its old defaults" in done.stderr
    offline = warm.run("info", file, "--json", COORD_REDIS_URL="unix:///nonexistent")
    assert json.loads(offline.stdout)["study"] == first["study"]

    assert warm.json("submit", file, "--replace")["study"] == today
    assert warm.json("info", file)["study"] == today
    assert first["study"] not in [one["study"] for one in warm.json("status")]
