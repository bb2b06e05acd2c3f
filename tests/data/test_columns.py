"""Columns and labels, from a file to `predict`'s output."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from coord.client import resolve
from coord.errors import InputError
from tests.support import samples
from tests.support.machines import call
from tests.support.studio import tuned

both = pytest.mark.parametrize("model", ["lightgbm", "xgboost"])


def notes(frame, **data):
    study = {"data": {"train": frame, "label": "y", "split": "random", **data}, "model": "lightgbm"}
    return "\n".join(resolve(study).notes)


@both
def test_any_names_give_the_model_that_plain_ones_give(tmp_path, model):
    frame = samples.frame("binary", 300, 0)
    odd = frame.set_axis(["a b", "a_b", '{"x":[1]}<,', "城市", "=1+1", "label"], axis=1)
    odd.to_csv(tmp_path / "t.csv", index=False)
    plain = tuned(tmp_path, {"train": frame, "label": "y"}, model).model()
    named = tuned(tmp_path, {"train": tmp_path / "t.csv", "label": "label"}, model).model()
    shuffled = odd.iloc[:, ::-1].assign(extra=[[1]] * 300)
    np.testing.assert_array_equal(named.predict_proba(shuffled), plain.predict_proba(frame))
    with pytest.raises(InputError, match='lacks "a_b", "城市"'):
        named.predict(odd.drop(columns=["a_b", "城市"]))


def test_date_gives_what_repeats_in_it_so_that_later_dates_are_predicted(tmp_path):
    when = pd.date_range("2021-01-01", periods=3000, freq="7h")
    frame = pd.DataFrame({"when": when, "y": (when.day_of_week >= 5) & (when.hour > 9)})
    study = tuned(tmp_path, {"train": frame, "label": "y", "time": "when"})
    expected = [when.day_of_week, when.day, when.month, when.hour]
    np.testing.assert_array_equal(study.data.train.x[:, 1:], np.column_stack(expected)[:2400])
    assert study.best.metrics["valid"]["auc"] == 1


def test_times_of_day_are_hours_however_they_are_written():
    def hours(cells):
        frame = pd.DataFrame({"t": cells, "y": ["a", "b"]})
        data = {"train": frame, "valid": frame, "label": "y", "split": "random"}
        return resolve({"data": data}).dataset.train.x

    for cells in (
        ["6:30 PM", "12:15 AM"],
        ["18.30.00", "00.15.00"],
        [dt.time(18, 30), dt.time(0, 15)],
    ):
        assert hours(cells).tolist() == [[18.5], [0.25]]


def test_codes_stay_categories_and_match_once_a_spreadsheet_has_stripped_them(tmp_path, caplog):
    frame = pd.DataFrame({"zip": ["02139", "00501", "90210"] * 60, "y": [1.5, 9.25, 4.0] * 60})
    study = tuned(tmp_path, {"train": frame, "label": "y"})
    model = study.model()
    assert study.data.encoding.features[0].categories == ["00501", "02139", "90210"]
    expected = model.predict(frame)
    assert len(set(expected)) == 3
    np.testing.assert_array_equal(model.predict(frame.astype({"zip": int})), expected)
    unseen, missing = (model.predict(frame.assign(zip=cell)) for cell in ("new", None))
    assert (
        unseen == missing
    ).all() and 'most cells of "zip" are categories that train' in caplog.text


@both
def test_infinities_rank_beyond_every_number(tmp_path, model):
    x = np.tile([-np.inf, 0, 1, np.inf, np.nan], 60)
    frame = pd.DataFrame({"x": x, "y": np.isinf(x)})
    frame.to_csv(tmp_path / "t.csv", index=False)
    study = tuned(tmp_path, {"train": tmp_path / "t.csv", "label": "y"}, model)
    assert study.model().predict(frame).tolist() == frame.y.tolist()


def test_linear_leaves_neither_learn_from_infinities_nor_extrapolate_to_them(tmp_path):
    frame, linear = samples.frame("binary", 300, 0), {"linear_tree": True}
    endless = frame.assign(noise=frame.noise.where(frame.index != 7, np.inf))
    data = {"train": frame, "valid": endless, "label": "y", "split": "random"}
    assert "linear_tree" not in resolve({"data": data, "model": "lightgbm"}).plan.space
    with pytest.raises(InputError, match='linear_tree: column "noise" has infinite values'):
        resolve({"data": data, "params": linear})
    frame = frame.assign(y=frame.noise * 10)
    model = tuned(tmp_path, {"train": frame, "label": "y"}, params=linear).model()
    assert 10 < model.predict(endless)[7] < 40


@both
@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (1, 2), (-1, 1), ("10%", "20%")])
def test_any_two_labels_give_one_model_and_come_back_as_they_were(tmp_path, model, labels):
    frame = samples.frame("binary", 300, 0)
    is_yes = frame.y == "yes"
    frame.assign(y=np.where(is_yes, *labels[::-1])).to_csv(path := tmp_path / "t.csv", index=False)
    data = {"train": path, "valid": path, "label": "y", "split": "random"}
    study = tuned(tmp_path, data, model)
    assert study.data.train.y.tolist() == is_yes.tolist()
    predicted = study.model().predict(path)
    assert set(predicted) == set(labels) and ((predicted == labels[1]) == is_yes).mean() > 0.8
    header, first, *_ = call("predict", study.folder, path).stdout.splitlines()
    assert header == "prediction,proba_{},proba_{}".format(*labels)
    assert first.startswith(f"{predicted[0]},")


def test_positive_picks_the_class_that_is_weighted_and_the_default_is_printed(tmp_path):
    frame = samples.frame("binary", 300, 0)
    assert 'positive class "yes" (data.positive' in notes(frame)
    data = {"train": frame, "label": "y", "positive": "no"}
    model = tuned(tmp_path, data, params={"scale_pos_weight": 30}).model()
    assert model.classes.tolist() == ["yes", "no"]
    assert (model.predict(frame) == "no").mean() > (frame.y == "no").mean() + 0.1
    with pytest.raises(
        InputError, match='data.positive: no label is "nay". Use one of "no", "yes"'
    ):
        notes(frame, positive="nay")
    assert 'positive class "1".' in notes(frame.assign(y=[1.0, 2.0] * 150), positive=1)


def test_missing_marks_apply_in_training_and_in_predict(tmp_path):
    frame = samples.frame("regression", 300, 0)
    marked = frame.fillna({"spend": -200, "city": "unknown"})
    marked.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    expected = tuned(tmp_path, {"train": frame, "label": "y"}).model().predict(frame)
    for missing in [-200, "unknown"], {"spend": [-200], "city": "unknown"}:
        data = {"train": tmp_path / "t.csv", "label": "y", "missing": missing}
        np.testing.assert_array_equal(tuned(tmp_path, data).model().predict(marked), expected)


def test_check_shows_types_gaps_classes_split_and_memory(tmp_path, machine):
    frame = samples.frame("binary", 500, 0)
    frame.to_csv(tmp_path / "t.csv", index=False)
    file = machine.write({"data": {"train": "t.csv", "label": "y"}})
    found = machine.json("check", file)
    assert {c["name"]: c["missing"] for c in found["columns"]} == frame.drop(
        columns="y"
    ).isna().sum().to_dict()
    assert {
        name: sum(n.values()) for name, n in found["classes"].items()
    } == frame.y.value_counts().to_dict()
    assert found["rows"] == {"train": 437, "valid": 63} and not found["warnings"]
    shown = machine.run("check", file).stdout
    assert "stratified by class" in shown and "MB a slot" in shown and "%)" in shown


@pytest.mark.parametrize("part", ["train", "valid"])
@pytest.mark.parametrize("form", ["csv", "excel", "parquet"])
def test_row_of_totals_is_refused(tmp_path, part, form):
    frame = samples.frame("regression", 80, 0).round(2).assign(y=lambda rows: rows.y.abs())
    totals = pd.DataFrame([{"city": "Total", "age": frame.age.sum(), "y": frame.y.sum()}])
    path = tmp_path / f"t.{form.replace('excel', 'xlsx')}"
    getattr(pd.concat([frame, totals]), f"to_{form}")(path, index=False)
    with pytest.raises(InputError, match=f'data.{part}: .*totals of "age", "y". Remove'):
        notes(frame, **{part: path})


def test_column_that_ends_in_its_sum_by_chance_is_no_total():
    frame = samples.frame("binary", 80, 0).assign(rare=[1] * 12 + [0] * 67 + [12])
    assert "total" not in notes(frame)
