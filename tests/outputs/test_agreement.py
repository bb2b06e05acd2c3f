"""`predict`, the wheel, MLflow and ONNX give one answer for a row, or refuse it."""

import datetime
import json
import zipfile
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coord
from coord.errors import InputError
from coord.outputs import packages
from coord.outputs.packages import as_wheel, onnx_columns
from coord.outputs.packages.onnx_graph import Graph
from tests.support.studio import Studio

pytestmark = pytest.mark.slow

CATEGORIES = {
    "city": ["Köln", "São Paulo", "Straße", "Москва", "St. Ives"],
    "code": ["250.10", "250.01", "007", "V57"],
    "cover": ["None", "Basic", "Full"],
    "smoker": ["True", "False", "Unknown"],
}
SEEDED = {"derandomize": True, "database": None, "deadline": None}


def frame(rows, seed):
    """Every column moves the label, so that a cell that is misread moves the prediction."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.choice(names, rows) for name, names in CATEGORIES.items()})
    y = sum(table[name].map(names.index) for name, names in CATEGORIES.items())
    hours = pd.to_timedelta(rng.integers(2e4, size=(2, rows)).ravel(), "h")
    table["day"] = pd.Timestamp("2023-01-01") + hours[:rows]
    table["sent"] = pd.Timestamp("2023-01-01", tz="America/New_York") + hours[rows:]
    table["age"], table["member"] = rng.integers(18, 80, rows), rng.random(rows) < 0.5
    rate, weight = rng.integers(1000, size=rows) / 10, rng.integers(1, 90, rows)
    table["rate"], table["weight"] = [f"{one}%" for one in rate], [f"{one} kg" for one in weight]
    y += table.day.dt.day_of_week / 2 + table.sent.dt.hour / 6 + table.age / 20 + 2 * table.member
    return table.assign(y=y + rate / 30 + weight / 30)


NEW = frame(6, 1).drop(columns="y")


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    train = frame(900, 0).assign(email=[f"person{at}@example.org" for at in range(900)])
    data = {"train": train, "label": "y", "split": "random"}
    search = {"algorithm": "none", "max_budget": 40}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COORD_HOME", str(home := tmp_path_factory.mktemp("agreed")))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow

        studio = Studio(home, {"data": data, "model": "lightgbm", "search": search})
        model = coord.load_model(studio.run(1)[1])
        paths = {
            kind: packages.write(model, studio.data.validation, kind, home / kind, "m")[0]
            for kind in ("python", "onnx", "mlflow")
        }
        served = mlflow.pyfunc.load_model(str(paths["mlflow"]))
    session = onnxruntime.InferenceSession(paths["onnx"])
    with as_wheel.opened(paths["python"]) as wheel:
        wheel(NEW)
        yield SimpleNamespace(model=model, paths=paths, wheel=wheel, onnx=session, mlflow=served)


def onnx_inputs(inputs, rows):
    given = {}
    for one in inputs:
        column = rows[[one.name]]
        if one.type == "tensor(string)":
            given[one.name] = column.astype("string").fillna("").to_numpy(object)
        else:
            given[one.name] = column.to_numpy(float)
    return given


def by_onnx(shipped, rows):
    return shipped.onnx.run(None, onnx_inputs(shipped.onnx.get_inputs(), rows))[0]


def by_mlflow(shipped, body, kind):
    from mlflow.pyfunc import scoring_server

    schema = shipped.mlflow.metadata.get_input_schema()
    answer = scoring_server.invocations(body, kind, shipped.mlflow, schema)
    return [row["prediction"] for row in json.loads(answer.response)["predictions"]]


def as_json(rows, key="dataframe_records"):
    texts = rows.astype({"day": "string", "sent": "string"})
    return json.dumps({key: json.loads(texts.to_json(orient="records"))})


def respelt(name):
    cases = st.sampled_from([name, name.lower(), name.upper(), name.swapcase()])
    forms = st.sampled_from([("", ""), ("ö", "o\u0308"), (" ", " \u00a0"), ("0", "\uff10")])
    starts = st.sampled_from(["", "", " ", "\t", "0", "+", "x"])
    ends = st.sampled_from(["", "", " ", "\u00a0", ".", "0", ".0", "x"])
    return st.builds(
        lambda start, text, form, end: start + text.replace(*form) + end, starts, cases, forms, ends
    )


def cells_of(column):
    gaps = st.sampled_from(["", " ", "NA", "n/a", " null ", "?", None])
    if column in CATEGORIES:
        others = st.sampled_from(["Atlantis", "250.1", "7", "yes", "0", "'007'", "STRASSE"])
        return st.sampled_from(CATEGORIES[column]).flatmap(respelt) | others | gaps
    if column in ("day", "sent"):
        moments = st.datetimes(datetime.datetime(1960, 1, 1), datetime.datetime(2060, 1, 1))
        layouts = st.sampled_from(["%F", "%F %R", "%FT%T", "%FT%T.%f", "%d/%m/%Y", "%Y-02-30"])
        zones = st.sampled_from(["", "Z", "+05:30", "-08:00"])
        return st.builds(lambda at, how, zone: f"{at:{how}}{zone}", moments, layouts, zones) | gaps
    if column == "rate":
        return st.sampled_from(["12%", "99.5 %", "-3%", "12", "0.12", "12,5%", "12 kg"]) | gaps
    if column == "weight":
        return st.sampled_from(["70 kg", "70000 g", "150 lb", "70", "70 m", 70.0])
    if column == "member":
        return st.sampled_from([True, False, 1.0, 0.0, 2.0, -1.0, np.nan])
    return st.floats() | st.integers(0, 99)


CELLS = st.sampled_from(list(NEW)).flatmap(lambda name: st.tuples(st.just(name), cells_of(name)))


@settings(max_examples=80, **SEEDED)
@given(CELLS)
def test_package_answers_as_predict_does_or_refuses(shipped, changed):
    column, cell = changed
    rows = NEW.copy()
    rows[column] = cell
    answers = {}
    with suppress(ValueError):
        answers["wheel"] = shipped.wheel(rows)[0]
    with suppress(ValueError, onnxruntime.capi.onnxruntime_pybind11_state.Fail):
        answers["onnx"] = by_onnx(shipped, rows)
    try:
        expected = shipped.model.predict(rows)
    except InputError:
        # A graph cannot judge a whole column, as `predict` does one of the wrong kind.
        assert set(answers) <= ({"onnx"} if column in CATEGORIES else set())
        return
    for name, found in answers.items():
        assert found == pytest.approx(expected, abs=1e-6), name


def test_onnx_takes_usual_spellings_gaps_and_unseen_categories(shipped):
    rows = NEW.assign(city=["KÖLN", "são paulo", "Atlantis", "Gießen", "N/A", None])
    rows.loc[:2, "code"] = ["250.11", "008", "V58"]
    rows.loc[3, ["day", "sent", "age", "rate"]] = [pd.NaT, pd.NaT, np.nan, None]
    rows["weight"] = rows.weight.str.removesuffix(" kg").astype(float)
    assert by_onnx(shipped, rows) == pytest.approx(shipped.model.predict(rows), abs=1e-9)


@pytest.mark.parametrize(
    ("column", "cell"),
    [("city", " Köln"), ("code", "7"), ("day", "2023-02-29"), ("sent", "2024-01-01 12:00")],
)
def test_onnx_names_the_column_that_it_cannot_read(shipped, column, cell):
    with pytest.raises(Exception, match=f"column '{column}' holds"):
        by_onnx(shipped, NEW.assign(weight=70.0, **{column: cell}))


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "+05:45"])
def test_onnx_reads_a_calendar_as_pandas_does(shipped, zone):
    encoding = shipped.model.card.encoding
    hour = next(one for one in encoding.features if (one.name, one.part) == ("sent", "hour"))
    parts = "weekday", "day", "month", "hour"
    features = [hour.model_copy(update={"part": part, "zone": zone}) for part in parts]
    g = Graph(["sent"])
    g.named("x", onnx_columns.encoded(g, encoding.model_copy(update={"features": features})))
    describe = onnx.helper.make_tensor_value_info
    ends = [describe("sent", onnx.TensorProto.STRING, [None, 1])], [describe("x", 11, None)]
    whole = onnx.load(shipped.paths["onnx"])
    whole.graph.CopyFrom(onnx.helper.make_graph(g.nodes, "dates", *ends, g.constants))
    session = onnxruntime.InferenceSession(whole.SerializeToString())

    moments = pd.date_range("1990-01-01", "2037-01-01", freq="1471min", tz="UTC")
    found = session.run(None, {"sent": moments.astype(str).to_numpy(object)[:, None]})[0]
    local = moments.tz_convert(zone)
    expected = [local.day_of_week, local.day, local.month, local.hour + local.minute / 60]
    assert np.allclose(found, np.column_stack(expected))


def test_mlflow_serves_csv_and_json_as_predict_reads_them(shipped, tmp_path):
    rows = NEW.assign(cover="Full", extra=1).astype({"age": "Int64", "member": "boolean"})
    rows["code"] = ["250.10", "250.01", "007", "250.10", "007", "250.01"]
    rows["smoker"] = ["True", "False"] * 3
    rows.loc[1, ["age", "member", "day", "city"]] = None
    rows = rows[rows.columns[::-1]]
    rows.to_csv(file := tmp_path / "new.csv", index=False)
    expected = pytest.approx(shipped.model.predict(file))
    assert by_mlflow(shipped, file.read_text(), "text/csv") == expected
    for key in "dataframe_records", "inputs", "instances":
        assert by_mlflow(shipped, as_json(rows, key), "application/json") == expected
    assert shipped.mlflow.metadata.get_output_schema().input_names() == ["prediction"]


def test_mlflow_never_takes_the_category_none_for_a_gap(shipped):
    from mlflow.exceptions import MlflowException

    rows = NEW.assign(cover=["None", None, "Full"] * 2)
    expected = pytest.approx(shipped.model.predict(rows))
    assert by_mlflow(shipped, as_json(rows), "application/json") == expected
    with pytest.raises(MlflowException) as refusal:
        by_mlflow(shipped, rows.to_csv(index=False), "text/csv")
    assert "the category 'None'" in refusal.value.serialize_as_json()


def test_mlflow_keeps_a_frames_index(shipped):
    schema = shipped.mlflow.metadata.get_input_schema()
    types = dict(zip(schema.input_names(), schema.pandas_types(), strict=True))
    found = shipped.mlflow.predict(NEW.set_axis(list("fedcba")).astype(types))
    assert list(found.index) == list("fedcba")
    assert found.prediction.to_numpy() == pytest.approx(shipped.model.predict(NEW))


def test_no_package_names_the_people_in_train(shipped):
    with zipfile.ZipFile(shipped.paths["python"]) as wheel:
        contents = list(map(wheel.read, wheel.namelist()))
    files = [shipped.paths["onnx"], *shipped.paths["mlflow"].rglob("*")]
    contents += [file.read_bytes() for file in files if file.is_file()]
    assert b"Paulo" in b"".join(contents)
    assert b"example.org" not in b"".join(contents)
