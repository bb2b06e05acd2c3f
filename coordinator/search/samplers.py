"""The released import path of `coord.sampling.samplers`."""

from coord.sampling.samplers import ModelSampler, RandomSampler

__all__ = ["ModelSampler", "RandomSampler"]
