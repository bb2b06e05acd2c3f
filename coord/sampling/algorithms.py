"""Each algorithm's sampler."""

from collections.abc import Callable

from coord.sampling.gaussian import GaussianSampler
from coord.sampling.protocol import Sampler
from coord.sampling.samplers import GridSampler, ModelSampler, RandomSampler
from coord.schema import Plan

SAMPLERS: dict[str, Callable[[Plan], Sampler]] = {
    "auto": ModelSampler,  # On its built-in space, it has those of coordinator/search/samplers.
    "bohb": ModelSampler,
    "hyperband": RandomSampler,
    "asha": RandomSampler,
    "bo_kde": ModelSampler,
    "gp": GaussianSampler,
    "grid": GridSampler,
    "none": RandomSampler,  # Its space is empty, so nothing is drawn.
    "random": RandomSampler,
}
