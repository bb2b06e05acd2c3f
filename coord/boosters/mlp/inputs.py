"""Choose a network's inputs from the rows that it trains on."""

import numpy as np

from coord.boosters.mlp.portable import Inputs, bent
from coord.portable.limits import LARGEST

SAMPLE_ROWS = 20_000  # For the numbers' quantiles.
QUARTILES_APART = 1.35  # In standard deviations of a normal distribution.
LEAST_SPREAD = 0.3  # Of the standard deviation, where most rows are in a narrow range.
MOST_RAMPS = 1500  # In all. A wide table has fewer for each number.
NARROWEST_RAMP = 1e-4  # Training has 32 bits.
MOST_INDICATORS = 16  # A column of more categories is embedded.
LEAST_ROWS = 2  # Rarer categories share an embedding, which then stands for new ones too.


def fit(x: np.ndarray, categorical: list[int], ramps: int, has_waves: bool) -> Inputs:
    """Return the inputs for these rows, with up to that many ramps for each number."""
    sample = x[:: 1 + len(x) // SAMPLE_ROWS]
    others = np.setdiff1d(np.arange(x.shape[1]), categorical)
    known = {column: sample[np.abs(sample[:, column]) < LARGEST, column] for column in others}
    numbers = [column for column in others if len(known[column]) and np.ptp(known[column])]
    centres = np.array([np.median(known[column]) for column in numbers])
    spreads = np.array([_spread(known[column]) for column in numbers])

    # A straight line already fits any function of two values.
    fine = [place for place, column in enumerate(numbers) if len(np.unique(known[column])) > 2]
    each = min(ramps, MOST_RAMPS // max(1, len(fine)))
    ramp_rows = []
    for place in fine:
        standardised = bent((known[numbers[place]] - centres[place]) / spreads[place])
        edges = np.quantile(standardised, np.linspace(0, 1, each + 1))
        for start, width in zip(edges, np.diff(edges), strict=False):
            if width > NARROWEST_RAMP:
                ramp_rows.append((place, start, 1 / width))
    ramp_numbers, ramp_starts, ramp_slopes = np.array(ramp_rows).reshape(-1, 3).T

    counts = {column: _category_counts(x[:, column]) for column in categorical}
    few = [column for column in categorical if np.count_nonzero(counts[column]) <= MOST_INDICATORS]
    indicators = [(column, code) for column in few for code in np.flatnonzero(counts[column])]
    embedded = [column for column in categorical if column not in few]
    return Inputs(
        numbers=_whole(numbers),
        centres=centres,
        spreads=spreads,
        ramp_numbers=_whole(ramp_numbers),
        ramp_starts=ramp_starts,
        ramp_slopes=ramp_slopes,
        wavy_numbers=_whole(fine if has_waves else []),
        gaps=_whole([column for column in others if np.isnan(x[:, column]).any()]),
        indicators=_whole(indicators).reshape(-1, 2),
        embedded=_whole(embedded),
        code_counts=_whole([len(counts[column]) for column in embedded]),
        code_rows=_code_rows([counts[column] for column in embedded]),
    )


def _spread(values: np.ndarray) -> float:
    size = np.abs(values).max()
    deviation = size * np.std(values / size)  # Tiny values have no squares.
    low, high = np.quantile(values, [0.25, 0.75])
    if low == high:
        return float(deviation)
    return float(max((high - low) / QUARTILES_APART, LEAST_SPREAD * deviation))


def _category_counts(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes[codes >= 0].astype(np.intp))


def _code_rows(counts_by_column: list[np.ndarray]) -> np.ndarray:
    """Number the embeddings. A column has one for all its rare codes, and one for each other."""
    runs, rare_row = [_whole([])], 0
    for counts in counts_by_column:
        is_common = np.append(counts >= LEAST_ROWS, False)
        runs.append(rare_row + np.where(is_common, np.cumsum(is_common), 0))
        rare_row += 1 + int(is_common.sum())
    return np.concatenate(runs)


def _whole(values: object) -> np.ndarray:
    return np.array(values).astype(np.int64)
