"""coord's training and sampling, for Ray Tune. Neither needs Redis or a coordinator."""

from coord.errors import CoordError

try:
    import ray.tune
except ImportError as error:
    raise CoordError(f"{error} Run: pip install 'coord[tune]'") from None

from coord.tune.searching import Searcher
from coord.tune.training import trainable

__all__ = ["Searcher", "trainable"]
