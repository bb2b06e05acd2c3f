"""The released import path of `coord.sampling.density`."""

from coord.sampling.density import Density

__all__ = ["Density"]
