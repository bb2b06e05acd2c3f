"""All use of LightGBM's private names. A test fails when a release moves one."""

from typing import Any

import lightgbm
import numpy as np


def aliases() -> dict[str, list[str]]:
    return lightgbm.basic._ConfigAliases._get_all_param_aliases()


class Dataset(lightgbm.Dataset):
    margin: np.ndarray | None = None

    def _set_init_score_by_predictor(self, predictor: Any, *args: Any, **keys: Any) -> "Dataset":
        """On resuming, LightGBM puts the model's scores in the margin's place."""
        super()._set_init_score_by_predictor(predictor, *args, **keys)
        if self.margin is not None:
            self.set_init_score(self.margin + (self.get_field("init_score") if predictor else 0))
        return self
