import json

import pytest

from coord.client import resolve
from tests.support import samples

FRAME = samples.frame("binary", 200, 0)
SPACE = {
    "eta": {"type": "float", "low": 0.01, "high": 1},
    "max_depth": {"type": "int", "low": 2, "high": 6},
}
STUDY = {
    "data": {"train": "t.csv", "label": "y"},
    "params": {"lambda_l2": 1, "max_bin": 63},
    "space": SPACE,
}


def signature(folder, study=STUDY, frame=FRAME, name="s.json", text=None):
    folder.mkdir(exist_ok=True)
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_parquet(folder / "t.parquet")
    (folder / name).write_text(text or json.dumps(study))
    return resolve(folder / name).plan.signature()


def backwards(value):
    is_object = isinstance(value, dict)
    return {key: backwards(value[key]) for key in reversed(value)} if is_object else value


def test_signature_ignores_order_format_place_and_explicit_defaults(tmp_path):
    explicit = STUDY | {
        "data": STUDY["data"] | {"drop": [], "missing": [], "positive": "yes", "decimal": "."},
        "model": ["lightgbm"],
        "task": "binary",
        "metric": "logloss",
        "direction": "min",
        "space": {name: one | {"log": False, "when": {}} for name, one in SPACE.items()},
        "search": {
            "algorithm": "auto",
            "eta": 3.0,
            "seed": 0,
            "max_budget": 2700,
            "min_budget": 100,
        },
        "final": {"ensemble": 1, "refit": False},
        "track": "mlflow",
        "name": "n",
        "stop": {"trials": 3},
    }
    toml = '[data]\nlabel="y"\ntrain="t.csv"\n[params]\nmax_bin=63\nlambda_l2=1\n[space]\n'
    toml += 'eta={type="float",low=0.01,high=1}\nmax_depth={type="int",low=2,high=6}'
    found = {
        signature(tmp_path),
        signature(tmp_path / "elsewhere", name="other.json"),
        signature(tmp_path, backwards(STUDY)),
        signature(tmp_path, explicit),
        signature(tmp_path, name="s.yaml"),
        signature(tmp_path, name="s.toml", text=toml),
        signature(tmp_path, STUDY | {"data": {"train": "t.parquet", "label": "y"}}),
    }
    assert len(found) == 1


@pytest.mark.parametrize(
    ("column", "value"), [("age", 17), ("city", "Rome"), ("y", "no"), ("w", 2.0)]
)
def test_signature_changes_with_one_cell(tmp_path, column, value):
    frame, study = FRAME.assign(w=1.0), STUDY | {"data": STUDY["data"] | {"weight": "w"}}
    before = signature(tmp_path, study, frame)
    for row in frame.index[frame.y == "yes"][:8]:  # Some of them are held out.
        changed = frame.copy()
        changed.loc[row, column] = value
        assert signature(tmp_path, study, changed) != before


@pytest.mark.parametrize(
    ("data", "keys", "refits"),
    [
        ({}, {}, False),
        ({}, {"model": "xgboost"}, True),
        ({}, {"model": "xgboost", "final": {"refit": False}}, False),
        ({}, {"search": {"algorithm": "bohb"}}, False),
        ({"time": "day"}, {"search": {"algorithm": "bohb"}}, True),
        ({"time": "day"}, {}, True),
        ({"folds": 3}, {"model": "xgboost"}, False),
        ({"valid": samples.frame("binary", 50, 1).assign(day=0)}, {"model": "xgboost"}, False),
    ],
)
def test_rows_that_coord_holds_out_are_learnt_from_in_the_end(data, keys, refits):
    frame = samples.frame("binary", 200, 0).assign(day=range(200))
    assert resolve({"data": {"train": frame, "label": "y"} | data} | keys).plan.refit == refits
