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
        self.dimensions, self.forbid = dimensions, list(forbid)
        self._order = parents_first(dimensions)
        self.names = sorted(dimensions)
        self._index = {name: index for index, name in enumerate(self.names)}
        # For each position, its number of choices, or 0 for a range.
        self.choices = np.array([_choices(dimensions[name]) for name in self.names], int)

    @cached_property
    def config_space(self) -> "ConfigSpace.ConfigurationSpace":
        """For HpBandSter."""
        import ConfigSpace

        space = ConfigSpace.ConfigurationSpace()
        space.add([_parameter(name, dim) for name, dim in self.dimensions.items()])
        return space

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        shares = rng.random((count, len(self.choices)))
        vectors = np.where(self.choices > 0, np.floor(shares * self.choices), shares)
        for name, dimension in self.dimensions.items():
            if dimension.weights:
                edges, index = np.cumsum(dimension.weights), self._index[name]
                vectors[:, index] = np.searchsorted(edges, shares[:, index] * edges[-1], "right")
        return vectors

    def config(self, vector: np.ndarray) -> Config:
        """The configuration at `vector`, without the dimensions whose conditions fail."""
        config: Config = {}
        for name in self._order:
            if self.dimensions[name].is_active(config):
                config[name] = self._value(name, float(vector[self._index[name]]))
        return config

    def allows(self, config: Config) -> bool:
        return not clauses.any_holds(self.forbid, config)

    def _value(self, name: str, at: float) -> Any:
        dimension = self.dimensions[name]
        if dimension.values and _choices(dimension):
            return dimension.values[int(at)]
        if size := _cells(dimension):
            place = min(size - 1, int(at * size))
            if dimension.values:
                return dimension.values[place]
            return dimension.at_step(place)
        low, high = _ends(dimension)
        number = at * (high - low) + low
        return dimension.nearest(float(np.exp(number) if dimension.log else number))

    def inactive(self, vectors: np.ndarray) -> np.ndarray:
        """True where a dimension's conditions fail, for many vectors at once."""
        found = np.zeros(vectors.shape, dtype=bool)
        for name in self._order:
            dimension = self.dimensions[name]
            if not dimension.parents:
                continue
            is_active = self._holds(dimension.when, vectors, found)
            if dimension.when_any is not None:
                either = [self._holds(clause, vectors, found) for clause in dimension.when_any]
                is_active &= np.any(either, axis=0)
            found[:, self._index[name]] = ~is_active
        return found

    def _holds(self, clause: Clause, vectors: np.ndarray, inactive: np.ndarray) -> np.ndarray:
        names = clauses.names(clause)
        columns = [self._index[name] for name in names]
        if all(self.choices[columns]) and all(isinstance(test, list) for test in clause.values()):
            passes = ~inactive[:, columns].any(axis=1)
            for name, column in zip(names, columns, strict=True):
                is_listed = [value in clause[name] for value in self.dimensions[name].values or ()]
                passes &= np.array(is_listed)[vectors[:, column].astype(int)]
            return np.asarray(passes)
        distinct, back = np.unique(vectors[:, columns], axis=0, return_inverse=True)
        configs = (dict(zip(names, map(self._value, names, row), strict=True)) for row in distinct)
        passes = np.array([clauses.holds(clause, config) for config in configs], dtype=bool)
        return np.asarray(passes[back.ravel()] & ~inactive[:, columns].any(axis=1))

    def vector(self, config: Config) -> np.ndarray:
        vector = np.full(len(self.choices), np.nan)
        for name, value in config.items():
            dimension = self.dimensions[name]
            if dimension.values:
                at = float(dimension.place(value))
            elif _cells(dimension):
                at = round((value - (dimension.low or 0)) / (dimension.step or 1))
            else:
                low, high = _ends(dimension)
                at = float(((np.log(value) if dimension.log else value) - low) / (high - low))
            vector[self._index[name]] = (at + 0.5) / size if (size := _cells(dimension)) else at
        return vector


def identity(config: Config | None) -> str:
    return json.dumps(config, sort_keys=True)


def _choices(dimension: Dimension) -> int:
    return len(dimension.values or ()) if dimension.type == "choice" else 0


def _cells(dimension: Dimension) -> int:
    """For an ordinal or even steps: into how many equal parts they cut the vector's range."""
    is_cut = dimension.type == "ordinal" or (dimension.type != "choice" and not dimension.log)
    return (dimension.size or 0) if is_cut else 0


def _ends(dimension: Dimension) -> np.ndarray:
    """Of a range, on its scale."""
    ends = np.array([dimension.low, dimension.high], dtype=float)
    return np.log(ends) if dimension.log else ends


def _parameter(name: str, dimension: Dimension) -> "ConfigSpace.hyperparameters.Hyperparameter":
    import ConfigSpace

    if count := _choices(dimension):
        # By index: a choice's values may be lists or null, which ConfigSpace cannot hold.
        return ConfigSpace.CategoricalHyperparameter(name, list(range(count)))
    if _cells(dimension):
        return ConfigSpace.UniformFloatHyperparameter(name, 0, 1)
    low, high = dimension.low or 0, dimension.high or 0
    if dimension.type == "int":
        low, high = int(low), int(high)
        return ConfigSpace.UniformIntegerHyperparameter(name, low, high, log=dimension.log)
    return ConfigSpace.UniformFloatHyperparameter(name, low, high, log=dimension.log)
