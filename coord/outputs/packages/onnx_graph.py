"""Build an ONNX graph by calling its operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from coord.outputs.packages import onnx_trees
from coord.portable.forest.trees import Trees

ML = "ai.onnx.ml"
OPSETS = {"": 21, ML: 5}
IR_VERSION = 10
DOUBLE = TensorProto.DOUBLE
STRING = TensorProto.STRING
WHOLE = TensorProto.INT64


class Value(str):
    """The name of a tensor. Any other argument of an operator is a constant."""


def tensor(constant: Any, name: str = "") -> TensorProto:
    array = np.asarray(constant)
    if array.dtype.kind == "U":
        array = array.astype(object)
    return numpy_helper.from_array(array, name)


class Graph:
    """`graph("Add", x, 1.0)` adds that operator's node, and returns the name of its result."""

    def __init__(self, taken: Sequence[str], most_categories: int = 0) -> None:
        """Its own names start with something that none of the `taken` ones does."""
        self.most_categories = most_categories  # Of any feature.
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []
        self._constant_names: dict[bytes, Value] = {}
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self._add_node(operator, inputs, attributes, results=1)[0]

    def named(self, name: str, value: Value) -> None:
        """Give a value the name of one of the graph's outputs."""
        self.nodes.append(helper.make_node("Identity", [value], [name]))

    def as_model(self, name: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> ModelProto:
        """Return the graph as a model, given the descriptions of its inputs and outputs."""
        return helper.make_model(
            helper.make_graph(self.nodes, name, inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
            producer_name="coord",
        )

    def folded(self, operator: str, operands: Sequence[Any]) -> Value:
        """Apply an operator of two inputs from left to right, as in a sum."""
        result = operands[0]
        for operand in operands[1:]:
            result = self(operator, result, operand)
        return Value(result)

    def trees(self, x: Value, trees: Trees, outputs: int) -> Value:
        """Return the sum of each row's leaves, by row and output."""
        attributes = {
            name: tensor(value) if isinstance(value, np.ndarray) else value
            for name, value in onnx_trees.attributes_of(trees).items()
        }
        return self("TreeEnsemble", x, domain=ML, n_targets=outputs, **attributes)

    def columns(self, x: Value, places: Any) -> Value:
        return self("Gather", x, np.asarray(places, dtype=np.int64).ravel(), axis=1)

    def joined(self, blocks: Sequence[Value]) -> Value:
        return self("Concat", *blocks, axis=1)

    def looked_up(self, value: Value, keys: Any, results: Any, default: Any) -> Value:
        """Replace each cell by the result for its key, or by `default` if it is no key."""
        if not len(keys):
            return self("Expand", np.array(default), self("Shape", value))
        return self(
            "LabelEncoder",
            value,
            domain=ML,
            keys_tensor=tensor(keys),
            values_tensor=tensor(results),
            default_tensor=tensor([default]),
        )

    def among(self, value: Value, keys: Sequence[Any]) -> Value:
        ones = np.ones(len(keys), np.int64)
        return self("Equal", self.looked_up(value, keys, ones, 0), 1)

    def matches(self, text: Value, pattern: str) -> Value:
        return self("RegexFullMatch", text, pattern=pattern)

    def concatenated(self, *texts: str) -> Value:
        return self.folded("StringConcat", texts)

    def split(self, text: Value, delimiter: str, count: int) -> list[Value]:
        """Return the first pieces of each cell, which must have that many."""
        pieces, _ = self._add_node("StringSplit", [text], {"delimiter": delimiter}, results=2)
        return [self("Gather", pieces, place, axis=2) for place in range(count)]

    def required(self, value: Value, is_right: Value, problem: str) -> Value:
        """Pass doubles on, but fail the run unless every cell `is_right`.

        ONNX has no assertion. A cast of a word fails, and the runtime's error names that node.
        """
        is_wrong = self("Cast", self("Not", is_right), to=WHOLE)
        wrong_cells = self("ReduceSum", is_wrong, keepdims=0)
        word = self("Where", self("Greater", wrong_cells, 0), "wrong", "0")
        zero = self("Cast", word, to=DOUBLE, name=problem)
        return self("Add", value, zero)

    def clipped(self, value: Value, low: Any, high: Any) -> Value:
        """Hold it between the two. NaN stays, which Clip, Min and Max do not promise."""
        value = self("Where", self("Less", value, low), low, value)
        return self("Where", self("Greater", value, high), high, value)

    def _add_node(
        self, operator: str, inputs: Sequence[Any], attributes: dict[str, Any], results: int
    ) -> list[Value]:
        input_names = [self._name_of(argument) for argument in inputs]
        names = [Value(f"{self._prefix}{len(self.nodes)}.{place}") for place in range(results)]
        self.nodes.append(helper.make_node(operator, input_names, names, **attributes))
        return names

    def _name_of(self, argument: Any) -> Value:
        """Return a value as it is. A constant is stored once, under a name of its own."""
        if isinstance(argument, Value):
            return argument
        content = tensor(argument).SerializeToString()
        if content not in self._constant_names:
            name = Value(f"{self._prefix}constant{len(self.constants)}")
            self._constant_names[content] = name
            self.constants.append(tensor(argument, name))
        return self._constant_names[content]
