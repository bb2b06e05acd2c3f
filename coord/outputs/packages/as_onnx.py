"""One ONNX graph from raw columns to predictions, in 64 bits."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from coord.data.encoding import Encoding
from coord.errors import InputError, quoted
from coord.model import Model
from coord.outputs.packages.checking import Answer, Predict
from coord.outputs.packages.samples import Columns
from coord.portable import cells

try:
    import onnx
    import onnxruntime
except ImportError:
    raise InputError("ONNX is not installed. Run `pip install 'coord[onnx]'`.") from None

from coord.outputs.packages import onnx_columns, onnx_ensemble
from coord.outputs.packages.onnx_graph import DOUBLE, WHOLE, Graph, Value, tensor

PREDICTION = "prediction"
PROBABILITIES = "probabilities"
ENDS = "lower", "upper"
_FATAL = 4  # The runtime's highest level of logging.

_describe = onnx.helper.make_tensor_value_info


def write(
    model: Model, folder: Path, name: str, version: str, out: Path, interval: float | None = None
) -> Path:
    encoding = model.card.encoding
    types = onnx_columns.input_types(encoding)
    _require_translatable(encoding, list(types), () if interval is None else ENDS)
    graph = Graph(list(types), max(len(column.categories or ()) for column in encoding.features))
    try:
        x = onnx_columns.encoded(graph, encoding)
        scores = _scores(graph, model, x)
    except ValueError as error:
        raise InputError(f"ONNX cannot hold {error}, or --format python.") from None
    inputs = [
        _describe(column, element_type, ["rows", 1]) for column, element_type in types.items()
    ]
    outputs = _add_outputs(graph, model, scores)
    if interval is not None:
        ends = onnx_ensemble.ends(graph, model.checked_intervals(interval), x, scores, interval)
        for output, end in zip(ENDS, ends, strict=True):
            graph.named(output, graph("Reshape", end, [-1]))
            outputs.append(_describe(output, DOUBLE, ["rows"]))
    onnx_model = graph.as_model(name, inputs, outputs)
    properties = {
        "cells": json.dumps({column.name: column.cells for column in encoding.features}),
        "classes": json.dumps(encoding.label.categories),
    }
    onnx.helper.set_model_props(onnx_model, properties)
    path = folder / "model.onnx"
    onnx.save(onnx_model, path)
    return path


@contextmanager
def opened(path: Path) -> Iterator[Predict]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    yield partial(_predict, session)


def _require_translatable(
    encoding: Encoding, inputs: list[str], more_outputs: tuple[str, ...]
) -> None:
    for name in inputs:
        if name in (PREDICTION, PROBABILITIES, "", *more_outputs):
            raise InputError(
                f"ONNX cannot hold a column named {quoted(name)}. Rename it, or drop it."
            )
    if encoding.texts:
        name = next(iter(encoding.texts))
        raise InputError(f"ONNX cannot hold the free text in {quoted(name)}. Use another format.")


def _scores(graph: Graph, model: Model, x: Value) -> Value:
    encoding = model.card.encoding
    margin = onnx_columns.margin(graph, encoding)
    outputs = len(encoding.label.categories or ()) if model.card.task == "multiclass" else 1
    return onnx_ensemble.predictions(graph, model.cut_ensemble, x, margin, outputs)


def _add_outputs(graph: Graph, model: Model, scores: Value) -> list[Any]:
    """Name the graph's outputs, and return their descriptions."""
    classes = model.classes
    if classes is None:
        graph.named(PREDICTION, graph("Reshape", scores, [-1]))
        return [_describe(PREDICTION, DOUBLE, ["rows"])]
    probabilities = scores
    if model.card.task == "binary":
        probabilities = graph.joined([graph("Sub", 1.0, scores), scores])
    graph.named(PREDICTION, graph("Gather", classes, _chosen(graph, probabilities, model)))
    graph.named(PROBABILITIES, probabilities)
    return [
        _describe(PREDICTION, tensor(classes).data_type, ["rows"]),
        _describe(PROBABILITIES, DOUBLE, ["rows", len(classes)]),
    ]


def _chosen(graph: Graph, probabilities: Value, model: Model) -> Value:
    """Return what `decision.chosen` does."""
    if model.threshold is None:
        return graph("ArgMax", probabilities, axis=1, keepdims=0)
    if isinstance(model.threshold, list):
        quotients = graph("Div", probabilities, np.array(model.threshold))
        return graph("ArgMax", quotients, axis=1, keepdims=0)
    of_second = graph("Gather", probabilities, 1, axis=1)
    return graph("Cast", graph("Greater", of_second, model.threshold), to=WHOLE)


def _predict(session: Any, columns: Columns) -> Answer:
    cells_by_name = json.loads(session.get_modelmeta().custom_metadata_map["cells"])
    inputs = {}
    for description in session.get_inputs():
        name = description.name
        if description.type == "tensor(string)":
            texts = ["" if cell is None else str(cell) for cell in columns[name]]
            column = np.array(texts, dtype=object)
        else:
            encode = cells.plain_encoder(name, cells_by_name.get(name, "number"))
            column = np.array([encode(cell) for cell in columns[name]])
        inputs[name] = column[:, None]
    quietly = onnxruntime.RunOptions()
    quietly.log_severity_level = _FATAL
    try:
        names = [output.name for output in session.get_outputs() if output.name not in ENDS]
        outputs = session.run(names, inputs, quietly)
    except Exception as error:  # The runtime's errors have no other base.
        raise ValueError(str(error)) from None
    return Answer(outputs[0], outputs[-1])
