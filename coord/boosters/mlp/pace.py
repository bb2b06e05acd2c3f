"""The size of a network's steps and rounds, and about how long it takes to train."""

import math

from coord.schema import Config, DataPlan

PATIENCE = 7  # Rounds.
PASS_STEPS = 16  # A small table's batches are sized for about this many.
SMALLEST_BATCH, LARGEST_BATCH = 32, 256
FEWEST_STEPS, MOST_STEPS = 10, 100  # In a round.
# On so many rows, larger steps cost less for each row, and longer rounds less for their scoring.
LONG_TABLE, LONG_BATCH, LONG_STEPS = 500_000, 1024, 250

# These give about the times of the portfolio's networks on one core.
USUAL_ROUNDS, FEWEST_PASSES = 20, 5
STEP_SECONDS = 1e-3
WEIGHT_SECONDS = 1.2e-10  # For each weight, head and row.
INPUTS_PER_COLUMN = 10
INPUT_NANOSECONDS, WEIGHT_NANOSECONDS = 20, 0.12  # To predict.


def batch_rows(rows: int) -> int:
    if rows >= LONG_TABLE:
        return LONG_BATCH
    nearest_power_of_two = 2 ** round(math.log2(rows / PASS_STEPS))
    return int(min(rows, LARGEST_BATCH, max(SMALLEST_BATCH, nearest_power_of_two)))


def round_steps(rows: int) -> int:
    if rows >= LONG_TABLE:
        return LONG_STEPS
    return min(MOST_STEPS, max(FEWEST_STEPS, rows // batch_rows(rows)))


def fit_seconds(data: DataPlan, params: Config) -> float:
    batch = batch_rows(data.rows)
    steps = max(USUAL_ROUNDS * round_steps(data.rows), FEWEST_PASSES * data.rows / batch)
    return float(steps * (STEP_SECONDS + WEIGHT_SECONDS * _weights(data, params) * batch))


def row_nanoseconds(data: DataPlan, params: Config) -> float:
    """Return about how long a trained network takes to predict a row of many."""
    inputs = INPUTS_PER_COLUMN * data.features
    return INPUT_NANOSECONDS * inputs + WEIGHT_NANOSECONDS * _weights(data, params)


def _weights(data: DataPlan, params: Config) -> int:
    """Return about how many a row goes through, in all heads."""
    units, inputs = params["units"], INPUTS_PER_COLUMN * data.features
    return int(params["heads"] * units * (inputs + units * (params["layers"] - 1) + data.outputs))
