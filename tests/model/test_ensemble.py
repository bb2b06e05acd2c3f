"""The one arithmetic of every model: by hand, in ONNX, and as a package copies it."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

import coord
from coord import portable
from coord.features import linear
from coord.model import importance
from coord.outputs.packages import library, onnx_ensemble
from coord.outputs.packages.onnx_graph import DOUBLE, Graph, Value
from coord.portable.ensemble import Ensemble, Member
from coord.portable.features.expansion import Expansion
from coord.storage import Matrix

FIXTURES = Path(__file__).parents[1] / "fixtures"


@dataclass
class Constant:
    prediction: object

    def predict(self, x, rounds=None, margin=None):
        return np.array([self.prediction] * len(x))


def constants(first, second):
    return [Member("any", 0.75, Constant(first)), Member("any", 0.25, Constant(second))]


@pytest.mark.parametrize("rows", [1, 50])
def test_members_are_averaged_on_the_links_scale_and_then_calibrated(rows):
    x = np.zeros((rows, 1))
    assert Ensemble(constants(0.2, 0.6)).predict(x) == pytest.approx([0.3] * rows)
    assert Ensemble(constants(4, 8), scale=2, centre=[1]).predict(x) == pytest.approx([9] * rows)
    log_odds = 0.75 * logit(0.2) + 0.25 * logit(0.6)
    halved = Ensemble(constants(0.2, 0.6), "logit", 0.5).predict(x)
    assert halved == pytest.approx([expit(log_odds / 2)] * rows)
    first, second = np.array([0.1, 0.2, 0.7]), np.array([0.5, 0.4, 0.1])
    geometric = first**0.75 * second**0.25
    shares = Ensemble(constants(first, second), "log").predict(x)
    assert shares == pytest.approx(np.tile(geometric / geometric.sum(), (rows, 1)))


@cache
def stored(name):
    model = coord.load_model(FIXTURES / name)
    table = FIXTURES / name / "table.csv"
    x = model.encode(table if table.exists() else FIXTURES / "format-1/table.csv")[:12]
    return model, x


def run_in_onnx(ensemble, x, outputs):
    graph = Graph(["x", "y"])
    graph.named("y", onnx_ensemble.predictions(graph, ensemble, Value("x"), None, outputs))
    ends = [[onnx.helper.make_tensor_value_info(name, DOUBLE, None)] for name in ("x", "y")]
    session = onnxruntime.InferenceSession(graph.as_model("m", *ends).SerializeToString())
    return session.run(None, {"x": x})[0]


@settings(max_examples=20)
@given(st.sampled_from(["model-10", "model-9", "blend-4", "ensemble-2"]), st.data())
def test_onnx_gives_what_any_ensemble_predicts(name, data):
    model, x = stored(name)
    outputs = len(model.classes) if model.card.task == "multiclass" else 1
    link = {"binary": "logit", "multiclass": "log"}.get(model.card.task, "identity")
    members = model.cut_ensemble.members
    weighted = st.tuples(st.sampled_from(range(len(members))), st.floats(0.01, 1))
    drawn = data.draw(st.lists(weighted, min_size=1, max_size=3))
    total = sum(weight for _, weight in drawn)
    ensemble = Ensemble(
        [replace(members[place], weight=weight / total) for place, weight in drawn],
        link=data.draw(st.sampled_from(["identity", link])),
        scale=data.draw(st.just(1) | st.floats(0.3, 2)),
        centre=data.draw(st.lists(st.floats(-3, 3), min_size=outputs, max_size=outputs)),
    )
    x = x[: data.draw(st.sampled_from([1, 12]))].copy()
    column = data.draw(st.sampled_from(range(x.shape[1])))
    x[0, column] = data.draw(st.sampled_from([np.nan, 0, 1, 1000]))
    expected = ensemble.predict(x).reshape(len(x), outputs)
    assert run_in_onnx(ensemble, x, outputs) == pytest.approx(expected, abs=1e-5)


def test_package_holds_the_portable_code_unchanged():
    files = library.files(stored("model-10")[0])
    source = Path(portable.__file__).parent
    for name in "ensemble.py", "values.py", "features/expansion.py":
        assert files[f"portable/{name}"] == (source / name).read_bytes()
    code = b"".join(content for name, content in files.items() if name.endswith(".py"))
    assert b"from coord" not in code and b"import coord" not in code


class NoisyTrees:
    """Trees that add next to nothing to their start, and split only on the last column."""

    def predict(self, x, rounds=None, margin=None):
        return margin + 0.01 * np.sign(x[:, 2])

    def gains(self):
        return np.array([0.0, 0.0, 5.0])


def test_column_that_a_linear_start_learnt_outweighs_the_noise_that_its_trees_fit():
    x = np.random.default_rng(0).normal(size=(2000, 3))
    start = linear.regression(Matrix(x, 3 * x[:, 0] + x[:, 1]), [], 0)
    expansion = Expansion(np.arange(3), np.empty((0, 3), int), start=start)
    ensemble = Ensemble([Member("any", 1, NoisyTrees(), expansion=expansion)])
    assert importance.feature_shares(ensemble, 3) == pytest.approx([0.9, 0.1, 0], abs=0.04)
