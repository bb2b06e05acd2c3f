"""Raw scores from a model's trees."""

import numpy as np

from . import kernel, layout
from .layout import BLOCK_ROWS
from .trees import Trees


class Forest:
    """Trees that are ready to predict. Several threads may call it at once."""

    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._width = int(trees.width)
        self._layout = layout.of(trees)
        self._header = self._layout.header()
        self._header_address = self._header.ctypes.data
        self._block_bytes = BLOCK_ROWS * len(self._layout.table_starts)
        self._predict = kernel.predict_function()

    def __reduce__(self) -> tuple[type, tuple[Trees]]:
        return Forest, (self._trees,)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the sum of each row's leaves, or for several classes a column for each."""
        rows, width = x.shape
        if width != self._width:
            raise ValueError(f"the model takes {self._width} features, and got {width}")
        outputs = self._layout.outputs
        scores = np.zeros((-(-rows // BLOCK_ROWS), outputs, BLOCK_ROWS))
        if rows:
            x = np.ascontiguousarray(x, np.float64)
            room = np.empty(self._block_bytes, np.int8)
            cells = x.ctypes.data
            self._predict(
                self._header_address, cells, width, rows, room.ctypes.data, scores.ctypes.data
            )
        if outputs == 1:
            return scores.ravel()[:rows]
        return scores.transpose(0, 2, 1).reshape(-1, outputs)[:rows]
