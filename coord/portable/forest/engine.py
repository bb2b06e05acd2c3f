"""Raw scores and their reasons, from a model's trees."""

from functools import cached_property

import numpy as np

from . import kernel, layout, paths
from .descents import Descents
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
        self._predict = kernel.function("predict")

    def __reduce__(self) -> tuple[type, tuple[Trees]]:
        return Forest, (self._trees,)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the sum of each row's leaves, or for several classes a column for each."""
        x = self._checked(x)
        rows, width = x.shape
        outputs = self._layout.outputs
        scores = np.zeros((-(-rows // BLOCK_ROWS), outputs, BLOCK_ROWS))
        if rows:
            room = np.empty(self._block_bytes, np.int8)
            cells = x.ctypes.data
            self._predict(
                self._header_address, cells, width, rows, room.ctypes.data, scores.ctypes.data
            )
        if outputs == 1:
            return scores.ravel()[:rows]
        return scores.transpose(0, 2, 1).reshape(-1, outputs)[:rows]

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """Return them by row, output and feature. The base comes last."""
        if self._trees.has_shap:
            return self._shap_values(self._checked(x))
        return self._descents.contributions(self._checked(x), self._layout.outputs)

    def _shap_values(self, x: np.ndarray) -> np.ndarray:
        own, explain = self._paths, kernel.function("explain")
        outputs, header = self._layout.outputs, own.header()
        contributions = np.empty((len(x), outputs, self._width + 1))
        contributions[:, :, -1] = own.bases
        room = np.empty(self._block_bytes, np.int8)
        taken = np.empty((own.leaves["steps"].max(initial=0), BLOCK_ROWS), np.int8)
        for start in range(0, len(x), BLOCK_ROWS):
            block = x[start : start + BLOCK_ROWS]
            values = np.zeros((outputs, self._width, BLOCK_ROWS))
            models = self._header_address, header.ctypes.data
            written = room.ctypes.data, taken.ctypes.data, values.ctypes.data
            explain(*models, block.ctypes.data, self._width, len(block), *written)
            by_row = values.transpose(2, 0, 1)[: len(block)]
            contributions[start : start + BLOCK_ROWS, :, :-1] = by_row
        return contributions

    @cached_property
    def _paths(self) -> paths.Paths:
        return paths.of(self._trees, self._layout)

    @cached_property
    def _descents(self) -> Descents:
        return Descents.of(self._trees)

    def _checked(self, x: np.ndarray) -> np.ndarray:
        if x.shape[1] != self._width:
            raise ValueError(f"the model takes {self._width} features, and got {x.shape[1]}")
        return np.ascontiguousarray(x, np.float64)
