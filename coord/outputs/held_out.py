"""What a finished study predicted for the rows that it held out."""

from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from coord.data import encoded_data
from coord.errors import CoordError
from coord.state import StudyState
from coord.storage import Matrix, Store, checkpoints, prediction_files


@dataclass(frozen=True)
class PredictedRows:
    rows: Matrix
    predictions: np.ndarray

    def take(self, places: np.ndarray) -> "PredictedRows":
        return PredictedRows(self.rows.take(places), self.predictions[places])


def read(state: StudyState, store: Store) -> PredictedRows:
    """Return the validation rows that were scored, with predictions that did not learn them."""
    if not state.final or not state.final.result:
        raise CoordError(f"Study {state.signature} did not finish.")
    content = store.read(checkpoints.held_out(state.signature, state.final.job.id))
    labels, predictions = prediction_files.read_arrays(content, "labels", "predictions")
    rows = encoded_data.validation(state.training_plan.training, store).take(slice(len(labels)))
    if not np.array_equal(rows.y, labels):
        raise CoordError(
            f"The predictions of study {state.signature} are not those of its validation rows."
        )
    return PredictedRows(rows, predictions.astype(np.float64))


def match(wanted: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Return the place in `offered` of each hash of a row in `wanted`, or -1.

    Equal rows stand for each other, but each place is used once.
    """
    unused: dict[int, deque[int]] = defaultdict(deque)
    for place, row_hash in enumerate(offered.tolist()):
        unused[row_hash].append(place)
    places = np.full(len(wanted), -1, dtype=np.intp)
    for index, row_hash in enumerate(wanted.tolist()):
        if unused.get(row_hash):
            places[index] = unused[row_hash].popleft()
    return places
