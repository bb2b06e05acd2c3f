"""The range of an encoded value."""

import numpy as np

# XGBoost and CatBoost compare features in 32 bits. An infinite cell is encoded as this.
LARGEST = float(np.finfo(np.float32).max)
