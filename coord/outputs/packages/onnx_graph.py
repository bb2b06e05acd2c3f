"""Build an ONNX graph by calling its operators."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"
DOUBLE, WHOLE, SINGLE = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.FLOAT


class Value(str):
    """The name of a tensor. Any other argument of an operator is a constant."""


def tensor(given: Any, name: str = "") -> TensorProto:
    array = np.asarray(given)
    return numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array, name)


class Graph:
    def __init__(self, taken: Sequence[str]) -> None:
        """Its own names start with something that none of the `taken` ones does."""
        self.nodes, self.constants, self._prefix = list[Any](), list[TensorProto](), "_"
        self._known: dict[bytes, Value] = {}
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[Value]:
        given = [one if isinstance(one, Value) else self._constant(one) for one in inputs]
        names = [Value(f"{self._prefix}{len(self.nodes)}.{at}") for at in range(count)]
        self.nodes.append(helper.make_node(operator, given, names, **attributes))
        return names

    def named(self, name: str, value: Value) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))

    def _constant(self, given: Any) -> Value:
        if (key := tensor(given).SerializeToString()) not in self._known:
            self._known[key] = Value(f"{self._prefix}constant{len(self.constants)}")
            self.constants.append(tensor(given, self._known[key]))
        return self._known[key]

    def columns(self, x: Value, places: Any) -> Value:
        return self("Gather", x, np.asarray(places, dtype=np.int64).ravel(), axis=1)

    def joined(self, parts: Sequence[Value]) -> Value:
        return self("Concat", *parts, axis=1)

    def looked_up(self, value: Value, keys: Any, found: Any, default: Any) -> Value:
        if not len(keys):
            return self("Expand", np.array(default), self("Shape", value))
        tensors = {"keys_tensor": keys, "values_tensor": found, "default_tensor": [default]}
        return self("LabelEncoder", value, domain=ML, **{k: tensor(v) for k, v in tensors.items()})

    def among(self, value: Value, keys: Sequence[Any]) -> Value:
        return self("Equal", self.looked_up(value, keys, np.ones(len(keys), np.int64), 0), 1)

    def matches(self, text: Value, pattern: str) -> Value:
        return self("RegexFullMatch", text, pattern=pattern)

    def concatenated(self, *texts: str) -> Value:
        return Value(reduce(lambda start, end: self("StringConcat", start, end), texts))

    def split(self, text: Value, delimiter: str, count: int) -> list[Value]:
        """Return the first pieces of each cell, which must have that many."""
        pieces = self.several(2, "StringSplit", text, delimiter=delimiter)[0]
        return [self("Gather", pieces, at, axis=2) for at in range(count)]

    def required(self, value: Value, is_right: Value, problem: str) -> Value:
        """Pass doubles on, but fail the run unless every cell `is_right`.

        ONNX has no assertion. A cast of a word fails, and the runtime's error names that node.
        """
        wrong = self("ReduceSum", self("Cast", self("Not", is_right), to=WHOLE), keepdims=0)
        word = self("Where", self("Greater", wrong, 0), "wrong", "0")
        zero = self("Cast", word, to=DOUBLE, name=problem)
        return self("Add", value, zero)

    def clipped(self, value: Value, low: Any, high: Any) -> Value:
        """NaN stays, which Clip, Min and Max do not promise."""
        value = self("Where", self("Less", value, low), low, value)
        return self("Where", self("Greater", value, high), high, value)
