"""A study's space in ConfigSpace, whose vectors the samplers work on."""

import json

import ConfigSpace
import numpy as np

from coord.record import Config
from coord.spaces import parents_first
from coord.spec import Dimension


class Space:
    """In a vector, a range runs from 0 to 1, a choice is an index, and NaN is inactive."""

    def __init__(self, dimensions: dict[str, Dimension]) -> None:
        self._dimensions = dimensions
        self._order = parents_first(dimensions)
        self.config_space = ConfigSpace.ConfigurationSpace()
        self.config_space.add([_parameter(name, dim) for name, dim in dimensions.items()])
        self._index = self.config_space.index_of
        # For each position, its number of choices, or 0 for a range.
        self.choices = np.array([len(dimensions[name].values or ()) for name in self.config_space])

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        vectors = rng.random((count, len(self.choices)))
        return np.where(self.choices > 0, np.floor(vectors * self.choices), vectors)

    def config(self, vector: np.ndarray) -> Config:
        """The configuration at `vector`, without the dimensions whose conditions fail."""
        config: Config = {}
        for name in self._order:
            dimension, at = self._dimensions[name], vector[self._index[name]]
            if not all(p in config and config[p] in on for p, on in dimension.when.items()):
                continue
            if dimension.values:
                config[name] = dimension.values[int(at)]
            else:
                value = self.config_space[name].to_value(at)
                config[name] = int(value) if dimension.type == "int" else float(value)
        return config

    def inactive(self, vectors: np.ndarray) -> np.ndarray:
        """True where a dimension's conditions fail, for many vectors at once."""
        found = np.zeros(vectors.shape, dtype=bool)
        for name in self._order:
            for parent, on in self._dimensions[name].when.items():
                values, index = self._dimensions[parent].values or [], self._index[parent]
                is_met = np.isin(vectors[:, index], [values.index(value) for value in on])
                found[:, self._index[name]] |= found[:, index] | ~is_met
        return found

    def vector(self, config: Config) -> np.ndarray:
        vector = np.full(len(self.choices), np.nan)
        for name, value in config.items():
            values = self._dimensions[name].values
            at = values.index(value) if values else self.config_space[name].to_vector(value)
            vector[self._index[name]] = at
        return vector


def identity(config: Config) -> str:
    return json.dumps(config, sort_keys=True)


def _parameter(name: str, dimension: Dimension) -> ConfigSpace.hyperparameters.Hyperparameter:
    if dimension.values:
        # By index: a choice's values may be lists or null, which ConfigSpace cannot hold.
        return ConfigSpace.CategoricalHyperparameter(name, list(range(len(dimension.values))))
    assert dimension.low is not None and dimension.high is not None
    if dimension.type == "int":
        low, high = int(dimension.low), int(dimension.high)
        return ConfigSpace.UniformIntegerHyperparameter(name, low, high, log=dimension.log)
    return ConfigSpace.UniformFloatHyperparameter(
        name, dimension.low, dimension.high, log=dimension.log
    )
