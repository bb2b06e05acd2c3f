"""What each column adds to a network's scores, by DeepLIFT's rescale rule (Shrikumar et al., 2017).

Between train's mean input and a row's, each unit is taken for a straight line.
"""

import numpy as np

from coord.boosters.mlp import weights
from coord.boosters.mlp.models import Fitted
from coord.boosters.mlp.portable import Network

LEAST_RUN = 1e-9  # A unit that moves less adds nothing, and its slope would be rounding.


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    return terms(fitted.network(), fitted.arrays["typical"], x)


def terms(network: Network, typical: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return contributions by row, output and column. The base, which is `typical`'s, is last."""
    outputs = network.weights["output"].shape[-1]
    step = 1 + network.rows_at_once // outputs
    blocks = (x[start : start + step] for start in range(0, max(1, len(x)), step))
    return np.concatenate([_terms(network, typical, block) for block in blocks])


def _terms(network: Network, typical: np.ndarray, x: np.ndarray) -> np.ndarray:
    design = network.design(x)
    typical_layers = network.layers(typical[None])
    pairs = zip(network.layers(design), typical_layers, strict=True)
    *earlier_slopes, last_slopes = (_slopes(network, *pair) for pair in pairs)

    # How much each output moves with each unit: by output, head, row and unit.
    output = network.weights["output"]
    by_unit = output.transpose(2, 0, 1)[:, :, None, :] / len(output) * last_slopes
    for matrix, slopes in zip(network.weights["hidden"][::-1], earlier_slopes[::-1], strict=True):
        by_unit = (by_unit @ matrix.T) * slopes
    outputs = len(by_unit)
    by_first = by_unit.transpose(2, 0, 1, 3).reshape(len(x), outputs, network.first.shape[1])
    by_input = (by_first @ network.first.T) * (design - typical)[:, None, :]

    by_column = np.zeros((len(x), outputs, x.shape[1] + 1))
    for place, column in enumerate(weights.sources(network.inputs)):
        by_column[:, :, column] += by_input[:, :, place]
    by_column[:, :, -1] = network.output(typical_layers[-1])
    return by_column


def _slopes(network: Network, layer: np.ndarray, typical: np.ndarray) -> np.ndarray:
    rise = network.activated(layer) - network.activated(typical)
    run = layer - typical
    return np.asarray(np.divide(rise, run, out=np.zeros_like(run), where=np.abs(run) > LEAST_RUN))
