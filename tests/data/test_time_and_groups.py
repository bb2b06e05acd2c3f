import runpy

import numpy as np
import pandas as pd
import pytest

import coord
from coord.boosters import folds
from coord.client import resolve
from coord.errors import InputError
from tests.support.studio import Studio

ROWS = np.arange(1000)
rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"day": ROWS // 5, "x": rng.normal(size=1000), "y": rng.normal(size=1000)})
AGENTS = np.where(ROWS % 10 < 7, np.array(["web", "phone"])[ROWS % 2], (ROWS // 500).astype(str))


def warnings(table, **data):
    study = {"data": {"train": table, "label": "y", "time": "day"} | data, "model": "lightgbm"}
    return [note for note in resolve(study).notes if note.is_warning]


@pytest.mark.parametrize("folds", [{}, {"folds": 4}])
def test_groups_that_span_the_time_are_refused_by_name(folds):
    said = 'groups of "agent" span most of "day": "web", "phone".* have 85% of the rows'
    with pytest.raises(InputError, match=said):
        warnings(TABLE.assign(agent=AGENTS), group="agent", **folds)


@pytest.mark.parametrize("folds", [{}, {"folds": 4}])
def test_brief_groups_need_no_warning(folds):
    assert warnings(TABLE.assign(stay=ROWS // 17), group="stay", **folds) == []


def resolved(table=TABLE, **data):
    return resolve({"data": {"train": table, "label": "y"} | data, "model": "lightgbm"})


def test_each_fold_trains_on_its_window_before_the_gap():
    shuffled = TABLE.sample(frac=1, random_state=0)
    data = resolved(shuffled, time="day", folds=2, holdout=0.2, gap=10, window=50).dataset
    days = [
        [(rows.x[:, 0].min(), rows.x[:, 0].max()) for rows in part]
        for part in folds.parts(data.train, data.validation, data.ordered, data.spans)
    ]
    assert days == [[(100, 149), (160, 179)], [(120, 169), (180, 199)]]
    assert [(one["train_from"], one["valid_to"]) for one in data.periods] == [
        (100, 179),
        (120, 199),
    ]
    assert data.train.x[slice(*data.spans[-1]), 0].min() == 150


@pytest.mark.parametrize("keys", [{"model": "lightgbm", "final": {"refit": False}}, {}])
def test_model_with_a_window_forgets_what_came_before_it(tmp_path, keys):
    table = TABLE.assign(y=np.where(TABLE.day < 90, 100, 0) + TABLE.x)
    data = {"train": table, "label": "y", "time": "day", "gap": 5, "window": 60}
    path = Studio(tmp_path, {"data": data, "search": {"max_budget": 40}} | keys).run(2)[1]
    assert np.abs(coord.load_model(path).predict(table)).max() < 5
    if not keys:  # A blend has no script.
        return
    [(_, again)] = runpy.run_path(path / "reproduce.py")["models"]
    assert np.abs(again.predict(table[["day", "x"]].to_numpy())).max() < 5


def test_holdout_has_the_size_that_is_asked_for():
    for keys in {}, {"time": "day"}:
        assert len(resolved(holdout=0.35, **keys).dataset.validation.y) == 350


def test_column_of_the_users_own_folds_is_no_feature():
    data = resolved(TABLE.assign(part=np.array(["b", None, "a"])[ROWS % 3]), fold="part").dataset
    assert data.train.fold.tolist() == np.array([1, -1, 0])[ROWS % 3].tolist()
    assert [column.name for column in data.encoding.features] == ["day", "x"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"gap": 3}, 'need "time"'),
        ({"fold": "day", "folds": 3}, '"fold" does not go with "folds"'),
        ({"fold": "day"}, "data.fold: .* 200 fold"),
        ({"time": "day", "gap": 500}, "fold 1 has no rows to train on"),
    ],
)
def test_validation_that_cannot_be_made_is_refused(keys, said):
    with pytest.raises(InputError, match=said):
        resolved(**keys)


def test_check_shows_each_folds_dates(machine):
    TABLE.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(TABLE.day, "D")).to_csv(
        machine.folder / "t.csv", index=False
    )
    file = machine.write({"data": {"train": "t.csv", "label": "y", "time": "day", "gap": 7}})
    said = " ".join(machine.run("check", file).stdout.split())
    assert "1 2024-01-01 2024-06-01 765 2024-06-09 2024-07-18 200" in said
