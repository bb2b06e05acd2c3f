"""A CatBoost model as ONNX operators: the columns that it derives from a row, and trees on those.

It derives a *statistic* of the labels from a group of categories and tests, by that group's hash.
"""

import json
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from coord.boosters.catboost import pools
from coord.boosters.catboost.models import Fitted
from coord.portable.forest.trees import Trees

Json = dict[str, Any]

_MULTIPLIER = 0x4906BA494954CB65  # Of CatBoost's hash of a group, which wraps at 64 bits.
_EMPTY = 2**64 - 1  # The hash of a place in its tables that holds no group.
_FLOAT, _DOUBLE, _WHOLE = 1, 11, 7  # ONNX's numbers for those types.


def raw_scores(graph: Any, fitted: Fitted, x: str) -> str:
    model = _exported(fitted, graph.most_categories)
    if "oblivious_trees" not in model:
        raise ValueError("CatBoost's trees that are not symmetric. Remove params.grow_policy")
    columns = _Columns(graph, model["features_info"], model.get("ctr_data", {}), fitted.columns, x)
    values, tests = columns.with_tests()
    scale, biases = model["scale_and_bias"]
    trees = _trees(model["oblivious_trees"], tests, len(values), len(biases))
    summed = graph.trees(graph.joined(values or [graph.columns(x, 0)]), trees, len(biases))
    scores: str = graph("Add", graph("Mul", summed, float(scale)), np.array(biases, float))
    return scores


def _exported(fitted: Fitted, categories: int) -> Json:
    """Return the model's JSON, which lists the hashes of the categories in these rows."""
    codes = np.arange(pools.MISSING, categories, dtype=float)
    every_code = np.repeat(codes[:, None], len(fitted.columns), axis=1)
    with tempfile.TemporaryDirectory(prefix="coord-") as folder:
        path = Path(folder, "model.json")
        fitted.model.save_model(path, "json", pool=fitted.pool(every_code))
        return dict(json.loads(path.read_bytes()))


class _Columns:
    def __init__(self, graph: Any, info: Json, tables: Json, places: list[int], x: str) -> None:
        """`places` says where each of the model's features is in a row."""
        self._graph, self._info, self._tables, self._places, self._x = (
            graph,
            info,
            tables,
            places,
            x,
        )
        self._number, self._hash = cache(self._add_number), cache(self._add_hash)
        self._group = cache(self._add_group)

    def with_tests(self) -> tuple[list[Any], list[tuple[int, float]]]:
        """Return the columns, and for each of the model's splits its column and its threshold."""
        borders: list[tuple[Any, list[float]]] = []
        for feature in self._info.get("float_features", []):
            if feature["borders"]:
                borders.append((self._number(feature["feature_index"]), feature["borders"]))
        for feature in self._info.get("categorical_features", []):
            for value in feature.get("values", []):
                is_equal = self._graph("Equal", self._hash(feature["feature_index"]), value)
                borders.append((self._graph("Cast", is_equal, to=_DOUBLE), [0.5]))
        for statistic in self._info.get("ctrs", []):
            borders.append((self._statistic(statistic), statistic["borders"]))
        tests = [(place, border) for place, (_, own) in enumerate(borders) for border in own]
        return [column for column, _ in borders], tests

    def _add_number(self, index: int) -> Any:
        """Return it rounded to 32 bits, with a gap beyond all numbers on the model's side."""
        graph, feature = self._graph, self._info["float_features"][index]
        cells = graph.columns(self._x, self._places[feature["flat_feature_index"]])
        rounded = graph("Cast", graph("Cast", cells, to=_FLOAT), to=_DOUBLE)
        gap = np.inf if feature["nan_value_treatment"] == "AsTrue" else -np.inf
        return graph("Where", graph("IsNaN", cells), gap, rounded)

    def _add_hash(self, index: int) -> Any:
        graph, feature = self._graph, self._info["categorical_features"][index]
        cells = graph.columns(self._x, self._places[feature["flat_feature_index"]])
        codes = graph("Where", graph("IsNaN", cells), float(pools.MISSING), cells)
        known = self._info["cat_features_hash"]
        keys = [int(entry["value"]) for entry in known]
        hashes = np.array([entry["hash"] for entry in known]).astype(np.int32).astype(np.int64)
        return graph.looked_up(graph("Cast", codes, to=_WHOLE), keys, hashes, 0)

    def _add_group(self, elements: str) -> Any:
        """Return the hash of each row's group, given as the JSON of its elements."""
        graph = self._graph
        group: Any = 0
        for element in json.loads(elements):
            mixed = graph("Add", group, graph("Mul", self._element(element), _MULTIPLIER))
            group = graph("Mul", mixed, _MULTIPLIER)
        return group

    def _element(self, element: Json) -> Any:
        graph, kind = self._graph, element["combination_element"]
        if kind == "cat_feature_value":
            return self._hash(element["cat_feature_index"])
        if kind == "float_feature":
            number = self._number(element["float_feature_index"])
            test = graph("Greater", number, float(np.float32(element["border"])))
        else:
            test = graph("Equal", self._hash(element["cat_feature_index"]), element["value"])
        return graph("Cast", test, to=_WHOLE)

    def _statistic(self, statistic: Json) -> Any:
        table = self._tables[statistic["identifier"]]
        stride, cells = table["hash_stride"], table["hash_map"]
        hashes = np.array([int(text) for text in cells[::stride]], np.uint64)
        counts = np.array([cells[start::stride] for start in range(1, stride)], float).T
        is_used = hashes != _EMPTY
        of_new_group = np.zeros((1, stride - 1))
        values = _values(statistic, np.vstack([counts[is_used], of_new_group]), table)
        group = self._group(json.dumps(statistic["elements"]))
        return self._graph.looked_up(group, hashes[is_used].view(np.int64), values[:-1], values[-1])


def _values(statistic: Json, counts: np.ndarray, table: Json) -> np.ndarray:
    """Return a statistic for each group's counts, worked out in 32 bits as CatBoost does."""
    kind, border = statistic["ctr_type"], statistic["target_border_idx"]
    if kind == "Borders":
        share, total = counts[:, border + 1 :].sum(axis=1), counts.sum(axis=1)
    elif kind == "Buckets":
        share, total = counts[:, border], counts.sum(axis=1)
    elif kind in ("Counter", "FeatureFreq"):
        share, total = counts[:, 0], np.full(len(counts), table["counter_denominator"])
    else:  # A sum of labels, and its rows.
        share, total = counts.T
    numerator = share.astype(np.float32) + np.float32(statistic["prior_numerator"])
    denominator = total.astype(np.float32) + np.float32(statistic["prior_denomerator"])
    shifted = numerator / denominator + np.float32(statistic["shift"])
    return np.asarray(shifted * np.float32(statistic["scale"]), np.float64)


def _trees(
    symmetric: list[Json], tests: list[tuple[int, float]], width: int, outputs: int
) -> Trees:
    """Write each tree out in full, once for each class. Its last split is its root's."""
    sizes, places, passed, failed, leaves = [], [], [], [], []
    for tree in symmetric:
        splits = [split["split_index"] for split in reversed(tree["splits"] or [])]
        size = 2 ** len(splits) - 1
        children = np.arange(1, 2 * size + 1)
        children = np.where(children < size, children, ~(children - size))
        for by_leaf in np.reshape(tree["leaf_values"], (size + 1, outputs)).T:
            sizes.append(size)
            places.append(np.repeat(splits, 2 ** np.arange(len(splits))).astype(np.int64))
            passed.append(children[::2])
            failed.append(children[1::2])
            leaves.append(by_leaf)
    chosen = np.array(tests).reshape(-1, 2)[np.concatenate(places)]
    return Trees(
        width=np.array(width),
        outputs=np.tile(np.arange(outputs), len(symmetric)),
        sizes=np.array(sizes),
        features=chosen[:, 0].astype(np.int64),
        thresholds=chosen[:, 1].astype(np.float32).astype(np.float64),
        missing_passes=np.zeros(len(chosen), bool),
        passed=np.concatenate(passed),
        failed=np.concatenate(failed),
        passed_shares=np.full(len(chosen), np.nan),
        category_counts=np.zeros(len(chosen), np.int64),
        categories=np.zeros(0, np.int64),
        leaves=np.concatenate(leaves).astype(np.float64),
    )
