"""The released import path of `coord.sampling.space`."""

from coord.sampling.space import Space, identity

__all__ = ["Space", "identity"]
