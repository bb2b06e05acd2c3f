"""A packaged ridge regression's raw scores."""

import io

import numpy as np


def load(content, head):
    weights = np.load(io.BytesIO(content))["by_round"][-1]

    def raw_scores(x):
        if np.isnan(x).any():
            raise ValueError("ridge takes no missing values. Fill them.")
        return x @ weights[:-1] + weights[-1]

    return raw_scores
