"""A study's space as vectors, which the samplers work on."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from coord.schema import Config, Dimension, clauses
from coord.schema.clauses import Clause
from coord.schema.space_rules import parents_first

if TYPE_CHECKING:
    import ConfigSpace


class Space:
    """In a vector, a choice is an index, any other dimension runs from 0 to 1, NaN is inactive.

    The order and the scales are ConfigSpace's, which takes seconds to import. Conditions and
    forbidden combinations are applied here, because BOHB's model knows neither.
    """

    def __init__(self, dimensions: dict[str, Dimension], forbid: Sequence[Clause] = ()) -> None:
        self.dimensions = dimensions
        self.forbid = list(forbid)
        self.names = sorted(dimensions)
        # For each column of a vector, its number of choices, or 0 for a range.
        self.choices = np.array([_choices(dimensions[name]) for name in self.names], int)
        self._columns = {name: column for column, name in enumerate(self.names)}
        self._parents_first = parents_first(dimensions)

    @cached_property
    def config_space(self) -> "ConfigSpace.ConfigurationSpace":
        """The same dimensions, as HpBandSter takes them."""
        import ConfigSpace

        space = ConfigSpace.ConfigurationSpace()
        space.add([_parameter(name, dimension) for name, dimension in self.dimensions.items()])
        return space

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return so many random vectors, with a value in every dimension."""
        shares = rng.random((count, len(self.choices)))
        vectors = np.where(self.choices > 0, np.floor(shares * self.choices), shares)
        for name, dimension in self.dimensions.items():
            if dimension.weights:
                column = self._columns[name]
                edges = np.cumsum(dimension.weights)
                vectors[:, column] = np.searchsorted(edges, shares[:, column] * edges[-1], "right")
        return vectors

    def config(self, vector: np.ndarray) -> Config:
        """Return the configuration at `vector`, without the dimensions whose conditions fail."""
        config: Config = {}
        for name in self._parents_first:
            dimension = self.dimensions[name]
            if dimension.is_active(config):
                config[name] = _value(dimension, float(vector[self._columns[name]]))
        return config

    def vector(self, config: Config) -> np.ndarray:
        vector = np.full(len(self.choices), np.nan)
        for name, value in config.items():
            vector[self._columns[name]] = _coordinate(self.dimensions[name], value)
        return vector

    def allows(self, config: Config) -> bool:
        return not clauses.any_holds(self.forbid, config)

    def inactive(self, vectors: np.ndarray) -> np.ndarray:
        """Return a mask of where a dimension's conditions fail, for many vectors at once."""
        inactive = np.zeros(vectors.shape, dtype=bool)
        for name in self._parents_first:
            dimension = self.dimensions[name]
            if not dimension.parents:
                continue
            is_active = self._holds(dimension.when, vectors, inactive)
            if dimension.when_any is not None:
                options = [self._holds(clause, vectors, inactive) for clause in dimension.when_any]
                is_active &= np.any(options, axis=0)
            inactive[:, self._columns[name]] = ~is_active
        return inactive

    def _holds(self, clause: Clause, vectors: np.ndarray, inactive: np.ndarray) -> np.ndarray:
        """Say for each vector whether a clause holds. None does on an inactive dimension."""
        columns = [self._columns[name] for name in clauses.names(clause)]
        are_active = ~inactive[:, columns].any(axis=1)
        has_only_lists = all(isinstance(test, list) for test in clause.values())
        if has_only_lists and all(self.choices[columns]):
            return np.asarray(are_active & self._are_listed(clause, vectors))
        return np.asarray(are_active & self._pass_tests(clause, vectors[:, columns]))

    def _are_listed(self, clause: Clause, vectors: np.ndarray) -> np.ndarray:
        """Test a clause that only lists values of choices. That is the usual kind, and quick."""
        passes = np.ones(len(vectors), dtype=bool)
        for name, listed in clause.items():
            is_listed = np.array([value in listed for value in self.dimensions[name].values or ()])
            passes &= is_listed[vectors[:, self._columns[name]].astype(int)]
        return passes

    def _pass_tests(self, clause: Clause, coordinates: np.ndarray) -> np.ndarray:
        """Test any clause, once for each distinct row of its dimensions' coordinates."""
        names = clauses.names(clause)
        distinct, places = np.unique(coordinates, axis=0, return_inverse=True)
        passes = []
        for row in distinct:
            pairs = zip(names, row, strict=True)
            config = {name: _value(self.dimensions[name], coordinate) for name, coordinate in pairs}
            passes.append(clauses.holds(clause, config))
        return np.array(passes, dtype=bool)[places.ravel()]


def identity(config: Config | None) -> str:
    """Return a key that is the same for equal configurations."""
    return json.dumps(config, sort_keys=True)


def _value(dimension: Dimension, coordinate: float) -> Any:
    if dimension.values and _choices(dimension):
        return dimension.values[int(coordinate)]
    cells = _cells(dimension)
    if cells:
        place = min(cells - 1, int(coordinate * cells))
        return dimension.values[place] if dimension.values else dimension.at_step(place)
    low, high = _ends(dimension)
    number = coordinate * (high - low) + low
    return dimension.nearest(float(np.exp(number) if dimension.log else number))


def _coordinate(dimension: Dimension, value: Any) -> float:
    if _choices(dimension):
        return dimension.place(value)
    cells = _cells(dimension)
    if cells:
        return (_place(dimension, value) + 0.5) / cells
    low, high = _ends(dimension)
    number = np.log(value) if dimension.log else value
    return float((number - low) / (high - low))


def _place(dimension: Dimension, value: Any) -> int:
    """Return which of an ordinal's values, or of a range's steps, a value is."""
    if dimension.values:
        return dimension.place(value)
    return round((value - (dimension.low or 0)) / (dimension.step or 1))


def _choices(dimension: Dimension) -> int:
    return len(dimension.values or ()) if dimension.type == "choice" else 0


def _cells(dimension: Dimension) -> int:
    """Return into how many equal parts an ordinal or even steps cut a coordinate's range, or 0."""
    is_cut = dimension.type == "ordinal" or (dimension.type != "choice" and not dimension.log)
    return (dimension.size or 0) if is_cut else 0


def _ends(dimension: Dimension) -> np.ndarray:
    """Return the ends of a range, on its scale."""
    ends = np.array([dimension.low, dimension.high], dtype=float)
    return np.log(ends) if dimension.log else ends


def _parameter(name: str, dimension: Dimension) -> "ConfigSpace.hyperparameters.Hyperparameter":
    import ConfigSpace

    if _choices(dimension):
        # By index: a choice's values may be lists or null, which ConfigSpace cannot hold.
        return ConfigSpace.CategoricalHyperparameter(name, list(range(_choices(dimension))))
    if _cells(dimension):
        return ConfigSpace.UniformFloatHyperparameter(name, 0, 1)
    low = dimension.low or 0
    high = dimension.high or 0
    if dimension.type == "int":
        return ConfigSpace.UniformIntegerHyperparameter(
            name, int(low), int(high), log=dimension.log
        )
    return ConfigSpace.UniformFloatHyperparameter(name, low, high, log=dimension.log)
