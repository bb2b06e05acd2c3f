"""The engine beside other libraries, on the same trees and one core. Absent ones are left out."""

import argparse
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import lightgbm
import numpy as np

from benchmarks import tables
from coord import boosters
from coord.client import resolve
from coord.portable.ensemble import Ensemble, Member

ROUNDS, ROWS = 500, 20_000
PARAMS = {"learning_rate": 0.05, "num_leaves": 31, "verbosity": -1}

Predict = Callable[[np.ndarray], Any]


def _member(booster: lightgbm.Booster) -> Member:
    return Member("lightgbm", 1, boosters.load("lightgbm", booster.model_to_string().encode(), 1))


def _coord(booster: lightgbm.Booster) -> Predict:
    return boosters.compiled(_member(booster)).predict


def _lightgbm(booster: lightgbm.Booster) -> Predict:
    return lambda x: booster.predict(x, n_jobs=1)


def _onnxruntime(booster: lightgbm.Booster) -> Predict:
    import onnx
    import onnxruntime

    from coord.outputs.packages import onnx_ensemble
    from coord.outputs.packages.onnx_graph import DOUBLE, Graph, Value

    graph, ensemble = Graph(["x", "y"]), Ensemble([_member(booster)])
    graph.named("y", onnx_ensemble.predictions(graph, ensemble, Value("x"), None, 1))
    ends = [[onnx.helper.make_tensor_value_info(name, DOUBLE, None)] for name in ("x", "y")]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.as_model("m", *ends).SerializeToString(), options)
    return lambda x: session.run(None, {"x": x})[0]


def _lleaves(booster: lightgbm.Booster) -> Predict:
    import lleaves

    booster.save_model("model.txt")
    model = lleaves.Model("model.txt")
    model.compile()
    return lambda x: model.predict(x, n_jobs=1)


def _tl2cgen(booster: lightgbm.Booster) -> Predict:
    import tl2cgen
    import treelite

    path = f"./model-{time.time_ns()}.so"
    model = treelite.frontend.from_lightgbm(booster)
    tl2cgen.export_lib(model, "gcc", path, {"parallel_comp": 2, "quantize": 1})
    predictor = tl2cgen.Predictor(path, nthread=1)
    return lambda x: predictor.predict(tl2cgen.DMatrix(x))


def _daal4py(booster: lightgbm.Booster) -> Predict:
    import daal4py

    daal4py.daalinit(1)
    return daal4py.mb.convert_model(booster).predict


ENGINES = {
    "coord": _coord,
    "lightgbm": _lightgbm,
    "onnxruntime": _onnxruntime,
    "lleaves": _lleaves,
    "tl2cgen": _tl2cgen,
    "daal4py": _daal4py,
}


def measure(table: tables.Table, options: argparse.Namespace) -> dict[str, Any]:
    """Return each library's rows a second, and its seconds to get ready."""
    data = resolve({"data": table.data, "task": table.task, "final": {"ensemble": 1}}).dataset
    rows = lightgbm.Dataset(
        data.train.x, data.train.y, categorical_feature=data.encoding.categorical
    )
    booster = lightgbm.train(PARAMS, rows, ROUNDS)
    x = data.test.x[np.random.default_rng(0).integers(len(data.test.y), size=ROWS)]
    expected, figures = booster.predict(x), {}
    for name in filter(find_spec, ENGINES):
        began = time.perf_counter()
        try:
            predict = ENGINES[name](booster)
        except Exception as error:
            figures[name] = f"refused: {boosters.brief(error)[:60]}"
            continue
        ready = time.perf_counter() - began
        is_right = np.allclose(np.ravel(predict(x)), expected, 1e-4, 1e-4 * expected.std())
        began = time.perf_counter()
        predict(x)
        speed = f"{ROWS / (time.perf_counter() - began):,.0f} ({ready:.1f} s)"
        figures[name] = speed if is_right else f"{speed}, with other values"
    return figures
