"""Public files as their users have them, with the outcomes that their SOURCES.md states."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

from coord.client import resolve
from coord.data import tables
from coord.data.cell_types import cleaned
from coord.data.readers.request import Request
from coord.errors import InputError
from coord.schema.spec import Format
from tests.support import shared_tables
from tests.support.machines import call
from tests.support.studio import Studio, tuned

FILES = shared_tables.DEFAULT.with_name("files")
pytestmark = pytest.mark.skipif(not FILES.exists(), reason="../shared/files is not here")


def section(name, width, label=None):
    columns = [str(place) for place in range(1, width + 1)]
    return {"train": str(FILES / "tables" / name), "columns": columns, "label": label or str(width)}


def checked(tmp_path, data):
    (tmp_path / "s.json").write_text(json.dumps({"data": data}))
    found = json.loads(call("check", tmp_path / "s.json", "--json").stdout)
    classes = {name: sum(counts.values()) for name, counts in found["classes"].items()}
    return found, classes, sum(column["missing"] for column in found["columns"])


def test_adult(tmp_path):
    data, test = section("adult-train.csv", 15), FILES / "tables/adult-test.csv"
    with pytest.raises(InputError, match="seems to have no header"):
        resolve({"data": {"train": data["train"], "label": "income"}})
    found, classes, missing = checked(tmp_path, data)
    assert (len(found["columns"]), missing, classes) == (14, 442, {"<=50K": 2266, ">50K": 734})
    scored = resolve({"data": data | {"valid": test}}).dataset.validation
    assert scored.y.sum() == test.read_text().count(">50K.")
    assert len(call("predict", tuned(tmp_path, data).folder, test).stdout.splitlines()) == 1001


def test_mammography(tmp_path):
    found, classes, _ = checked(tmp_path, section("mammography.csv", 7))
    assert (found["task"], classes) == ("binary", {"-1": 10_923, "1": 260})
    assert found["classes"]["1"] == {"train": 227, "valid": 33}


def test_breast_cancer(tmp_path):
    found, classes, missing = checked(tmp_path, section("breast-cancer.csv", 10))
    assert (sum(classes.values()), missing, classes["recurrence-events"]) == (286, 9, 85)
    assert {found["columns"][place]["type"] for place in (0, 2, 3)} == {"category"}


def test_horse_colic(tmp_path):
    found, classes, _ = checked(tmp_path, section("horse-colic.csv", 28, "23"))
    assert classes == {"1": 178, "2": 77, "3": 44} and "1 row has no label" in found["warnings"][0]
    assert [c["name"] for c in found["columns"] if c["type"] == "category"] == ["25", "26", "27"]


@pytest.mark.parametrize("name", ["mammography.csv", "breast-cancer.csv", "horse-colic.csv"])
def test_file_without_a_header_is_noticed(name):
    with pytest.raises(InputError, match="seems to have no header"):
        tables.read(FILES / "tables" / name)


def test_air_quality():
    path = FILES / "tables/air-quality-excel.csv"
    frame = tables.read(path, request=Request(Format(), typed=True)).to_pandas()
    assert frame.shape == (9357, 15)
    assert [frame["T"].sum(), frame["CO(GT)"].sum()] == pytest.approx([91_495.6, -320_079.8])
    assert [frame.Date.min(), frame.Date.max()] == [
        pd.Timestamp("2004-03-10"),
        pd.Timestamp("2005-04-04"),
    ]
    assert cleaned(tables.read(path, request=Request(missing=["-200"]))["T"]).null_count == 366


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_tuned_ndcg_agrees_with_a_computation_from_predicts_output(tmp_path, model):
    train, test = FILES / "ranking/rank.train.gz", FILES / "ranking/rank.test.gz"
    study = {"data": {"train": train, "valid": test}, "model": model, "metric": "ndcg@5"}
    studio = Studio(tmp_path, study | {"search": {"max_budget": 20}})
    state, folder = studio.run(2)
    assert [len(rows.query_sizes) for rows in (studio.data.train, studio.data.valid["valid"])] == [
        201,
        50,
    ]
    call("predict", folder, test, "--out", tmp_path / "out.csv")
    scores = pd.read_csv(tmp_path / "out.csv").prediction.tolist()
    grades = pd.read_csv(test, header=None)[0].str[0].astype(int).tolist()
    values = []
    for size in map(int, (FILES / "ranking/rank.test.query").read_text().split()):
        gains, ours = zip(
            *((2 ** grades.pop(0) - 1, scores.pop(0)) for _ in range(size)), strict=True
        )
        values.append(ndcg_score([gains], [ours], k=5) if any(gains) else 1)
    assert state.best.result.value == pytest.approx(np.mean(values), abs=1e-9)
    assert np.mean(values) > 0.6
