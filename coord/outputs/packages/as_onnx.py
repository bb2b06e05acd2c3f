"""One ONNX graph from raw columns to predictions, in 64 bits."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from coord import boosters
from coord.boosters.forests import Split, Tree
from coord.errors import InputError, quoted
from coord.model import Model
from coord.outputs.packages.checking import Predict
from coord.outputs.packages.samples import Columns
from coord.portable import values
from coord.portable.averaging import LEAST_PROBABILITY as LEAST
from coord.portable.ensemble import Member

try:
    import onnx
    import onnxruntime
except ImportError:
    raise InputError("ONNX is not installed. Run `pip install 'coord[onnx]'`.") from None

from coord.outputs.packages import onnx_columns, onnx_features
from coord.outputs.packages.onnx_graph import DOUBLE, ML, WHOLE, Graph, Value, tensor

OPSETS, IR_VERSION = {"": 21, ML: 5}, 10
OUTPUTS = "prediction", "probabilities"
_AT_MOST, _AMONG = 0, 6  # TreeEnsemble's modes.
_FATAL = 4  # The runtime's highest level of logging.


def write(model: Model, folder: Path, name: str, version: str, out: Path) -> Path:
    card, make = model.card, onnx.helper
    is_text = onnx_columns.takes_text(card.encoding)
    for taken in is_text.keys() & {*OUTPUTS, ""}:
        raise InputError(f"ONNX cannot hold a column named {quoted(taken)}. Rename it, or drop it.")
    for text in card.encoding.texts:
        raise InputError(f"ONNX cannot hold the free text in {quoted(text)}. Use another format.")
    g = Graph(list(is_text))
    try:
        scores = _scores(g, model)
    except ValueError as error:
        raise InputError(f"ONNX cannot hold {error}, or --format python.") from None
    outputs = _outputs(g, model, scores)
    inputs = [
        make.make_tensor_value_info(
            column, onnx.TensorProto.STRING if text else DOUBLE, ["rows", 1]
        )
        for column, text in is_text.items()
    ]
    graph = make.make_graph(g.nodes, name, inputs, outputs, g.constants)
    opsets = [make.make_opsetid(*pair) for pair in OPSETS.items()]
    whole = make.make_model(
        graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="coord"
    )
    about = {"cells": {column.name: column.cells for column in card.encoding.features}}
    about |= {"classes": card.encoding.label.categories}  # type: ignore[dict-item]
    make.set_model_props(whole, {key: json.dumps(value) for key, value in about.items()})
    onnx.save(whole, path := folder / "model.onnx")
    return path


def _scores(g: Graph, model: Model) -> Value:
    card = model.card
    x, margin = onnx_columns.encoded(g, card.encoding), onnx_columns.margin(g, card.encoding)
    outputs = len(card.encoding.label.categories or ()) if card.task == "multiclass" else 1
    total = None
    for one in model.cut_ensemble.members:
        own = _member(g, one, x, margin, outputs)
        if card.link == "logit":
            own = g.clipped(own, LEAST, 1 - LEAST)
            own = g("Log", g("Div", own, g("Sub", 1.0, own)))
        elif card.link == "log":
            own = g("Log", g.clipped(own, LEAST, 1.0))
        own = g("Mul", own, float(one.weight))
        total = g("Add", total, own) if total else own
    assert total
    blend = card.calibration
    total = g(
        "Add",
        g("Mul", total, float(blend.scale)),
        (1 - blend.scale) * np.array(blend.centre, float),
    )
    return _linked(g, {"logit": "sigmoid", "log": "softmax"}.get(card.link, "identity"), total)


def _member(
    g: Graph, one: Member[boosters.Fitted], x: Value, margin: Value | None, outputs: int
) -> Value:
    anatomy = boosters.anatomy(one.booster)
    trees, head = list(anatomy.trees(one.fitted)), anatomy.head(one.fitted)
    if one.expansion:
        x, start = onnx_features.expanded(g, x, one.expansion)
        margin = start or margin
    raw = g(
        "Mul",
        g("TreeEnsemble", x, domain=ML, n_targets=outputs, **_forest(trees)),
        float(head.share),
    )
    raw = g("Add", raw, margin or np.array(head.intercept, dtype=float))
    return _linked(g, head.link, g("Mul", raw, float(head.steepness)))


def _linked(g: Graph, link: str, raw: Value) -> Value:
    if link == "softmax":
        return g("Softmax", raw, axis=1)
    if link == "sigmoid":
        return g("Div", 1.0, g("Add", 1.0, g("Exp", g("Neg", raw))))
    if link == "softplus":
        return g("Log", g("Add", 1.0, g("Exp", raw)))
    if link == "square":
        return g("Mul", raw, g("Abs", raw))
    if link == "expm1":
        return g("Sub", g("Exp", g("Max", raw, 0.0)), 1.0)
    if link == "exp":
        return g("Exp", raw)
    if link != "identity":
        raise ValueError(f"the link {link}. Choose another objective")
    return raw


def _forest(trees: list[Tree]) -> dict[str, Any]:
    """TreeEnsemble's attributes."""
    found: dict[str, list[Any]] = defaultdict(list)
    for tree in trees:
        first, first_leaf = len(found["nodes_modes"]), len(found["leaf_weights"])
        found["tree_roots"].append(first)
        leaves = tree.leaves if tree.splits else tree.leaves * 2  # A root must be a split.
        found["leaf_weights"] += leaves
        found["leaf_targetids"] += [tree.output] * len(leaves)
        for split in tree.splits or [Split(0, 0.0, ~0, ~1, True)]:
            members = split.test if isinstance(split.test, list) else None
            found["nodes_featureids"].append(split.feature)
            found["nodes_modes"].append(_AT_MOST if members is None else _AMONG)
            found["nodes_splits"].append(split.test if members is None else 0)
            found["nodes_missing_value_tracks_true"].append(int(split.missing_passes))
            if members is not None:
                found["membership_values"] += [*(members or [-1]), np.nan]
            for side, child in ("true", split.passed), ("false", split.failed):
                found[f"nodes_{side}leafs"].append(int(child < 0))
                found[f"nodes_{side}nodeids"].append(
                    first_leaf + ~child if child < 0 else first + child
                )
    types = dict.fromkeys(["leaf_weights", "nodes_splits", "membership_values"], "float64")
    types["nodes_modes"] = "uint8"
    return {k: tensor(np.array(v, types[k])) if k in types else v for k, v in found.items()}


def _outputs(g: Graph, model: Model, scores: Value) -> list[Any]:
    describe, (prediction, probabilities) = onnx.helper.make_tensor_value_info, OUTPUTS
    if (classes := model.classes) is None:
        g.named(prediction, g("Reshape", scores, [-1]))
        return [describe(prediction, DOUBLE, ["rows"])]
    shares = g.joined([g("Sub", 1.0, scores), scores]) if model.card.task == "binary" else scores
    if model.threshold is None:
        chosen = g("ArgMax", shares, axis=1, keepdims=0)
    elif isinstance(model.threshold, list):
        chosen = g("ArgMax", g("Div", shares, np.array(model.threshold)), axis=1, keepdims=0)
    else:
        chosen = g("Cast", g("Greater", g("Reshape", scores, [-1]), model.threshold), to=WHOLE)
    g.named(prediction, g("Gather", classes, chosen))
    g.named(probabilities, shares)
    labels = describe(prediction, tensor(classes).data_type, ["rows"])
    return [labels, describe(probabilities, DOUBLE, ["rows", len(classes)])]


@contextmanager
def opened(path: Path) -> Iterator[Predict]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    yield partial(_predict, session)


def _predict(session: Any, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    cells, given = json.loads(session.get_modelmeta().custom_metadata_map["cells"]), {}
    for one in session.get_inputs():
        if one.type == "tensor(string)":
            texts = ["" if cell is None else str(cell) for cell in columns[one.name]]
            column = np.array(texts, dtype=object)
        else:
            read = values.step({"name": one.name, "cells": cells.get(one.name, "number")}, ())
            column = np.array(list(map(read, columns[one.name])))
        given[one.name] = column[:, None]
    quietly = onnxruntime.RunOptions()
    quietly.log_severity_level = _FATAL
    try:
        found = session.run(None, given, quietly)
    except Exception as error:  # The runtime's errors have no other base.
        raise ValueError(str(error)) from None
    return found[0], found[-1]
