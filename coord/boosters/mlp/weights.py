"""A network's trained arrays: their shapes, their first values and how fast each learns."""

import math
from dataclasses import dataclass

import numpy as np

from coord.boosters.mlp.portable import Inputs
from coord.schema import Config

COSINES, WAVES = 12, 3  # A number's cosines are mixed into this many inputs.
EMBEDDING = 8  # Inputs for a column of many categories.
EMBEDDING_SIZE = 0.05
OUTPUT_SIZE = 0.3  # A small last layer starts near the best constant.
# Times the step size. Fast gates let a network turn useless inputs off early, as in RealMLP.
GATE_PACE, FREQUENCY_PACE, EMBEDDING_PACE = 10, 4, 3


@dataclass(frozen=True)
class Weight:
    first_values: np.ndarray
    pace: float = 1
    decays: bool = False


def untrained(
    inputs: Inputs, params: Config, intercept: np.ndarray, rng: np.random.Generator
) -> dict[str, Weight]:
    """Return the arrays of a new network, whose scores start near `intercept`."""
    heads, units, layers = params["heads"], params["units"], params["layers"]
    width, wavy = len(inputs.sources(WAVES, EMBEDDING)), len(inputs.wavy_numbers)
    embeddings = inputs.code_rows.max(initial=-1) + 1

    def uniform(feeding: int, *shape: int) -> np.ndarray:
        """Draw the weights of units that each have so many feeding them."""
        return rng.uniform(-1, 1, shape) / math.sqrt(max(1, feeding))

    frequencies = rng.normal(0, 2 * math.pi * params["frequency"], (wavy, 1, COSINES))
    return {
        "frequencies": Weight(frequencies, FREQUENCY_PACE),
        "phases": Weight(rng.uniform(-math.pi, math.pi, frequencies.shape)),
        "mixing": Weight(uniform(COSINES, wavy, COSINES, WAVES), decays=True),
        "embeddings": Weight(
            rng.normal(0, EMBEDDING_SIZE, (embeddings, EMBEDDING)), EMBEDDING_PACE, decays=True
        ),
        "gates": Weight(np.ones(width), GATE_PACE),
        # Random signs make the heads differ, as in TabM. One head has only the gates.
        "scales": Weight(rng.choice([-1.0, 1.0], (heads, width)), pace=1 if heads > 1 else 0),
        "first": Weight(uniform(width, width, units), decays=True),
        "hidden": Weight(uniform(units, layers - 1, units, units), decays=True),
        "biases": Weight(uniform(units, layers, heads, 1, units)),
        "output": Weight(OUTPUT_SIZE * uniform(units, heads, units, len(intercept)), decays=True),
        "intercepts": Weight(np.tile(intercept, (heads, 1, 1))),
    }
