"""Load a few columns as a study would, with no split to reorder their rows."""

import numpy as np
import pandas as pd

from coord.data import dataset
from coord.data.new_rows import Reader
from coord.schema import specfile


def loaded(columns, **keys):
    """Return the data set of those columns, or of that file. It has a label of noise by default."""
    if isinstance(columns, dict):
        columns = pd.DataFrame(columns)
    if isinstance(columns, pd.DataFrame) and "y" not in columns:
        columns = columns.assign(y=np.random.default_rng(0).normal(size=len(columns)))
    data = {"train": columns, "label": "y", "folds": 2, "split": "random", **keys}
    study = specfile.load({"data": data, "model": "lightgbm"}, ())
    return dataset.load(study, study.spec.data, prefers_folds=False)


def encoding_of(columns, **keys):
    return loaded(columns, **keys).encoding


def encoded(data, rows):
    """Return the features that `predict` makes of new rows."""
    reader = Reader(data.encoding, data.format, None, False)
    return np.vstack([batch.x for batch in reader.batches(rows)])
