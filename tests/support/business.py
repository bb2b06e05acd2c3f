"""Made-up tables with what business tables have: customers, dates and columns filled in later."""

import numpy as np
import pandas as pd

from coord.client import resolve
from tests.support.in_place import pool


def plain(rows=600, seed=0):
    """Return independent rows, whose label depends on `u` and `v`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.normal(size=rows).round(4) for name in "uvwx"})
    return table.assign(y=(table.u + table.v + rng.logistic(size=rows) > 0).astype(int))


def amounts(rows=600, seed=0):
    """Return those rows with a number as their label."""
    table = plain(rows, seed)
    noise = np.random.default_rng([seed, 1]).normal(size=rows)
    return table.assign(y=(table.u + table.v + noise).round(4))


def orders(names, seed=0, taste=1.5):
    """Return six orders for each customer, shuffled. `taste` is how much customers differ."""
    rng = np.random.default_rng([seed, 2])
    table = amounts(6 * len(names), seed)
    owner = rng.permutation(len(table)) // 6
    table["y"] += taste * rng.normal(size=len(names))[owner]
    return table.assign(who=np.array(names)[owner])


def dated(drift, rows=900, seed=0):
    """Return three rows a day, shuffled, with busy weekends. `drift` is a day's step in level."""
    rng = np.random.default_rng([seed, 3])
    table = amounts(rows, seed)
    day = rng.permutation(rows) // 3
    date = pd.Timestamp("2022-03-01") + pd.to_timedelta(day, "D")
    level = np.cumsum(rng.normal(0, drift, rows))[day]
    table["y"] += level + np.where(date.day_of_week > 4, 3, 0)
    return table.assign(date=date)


def loaded(table, **data):
    """Return the data set that a default study makes of a table."""
    return resolve({"data": {"train": table, "label": "y"} | data}).dataset


def loaded_on_the_pool(table, folder, **data):
    """Return a table's data set as a large table, and as one model gets it in memory."""
    path = folder / "table.parquet"
    table.to_parquet(path, row_group_size=200)
    study = {"data": {"train": str(path), "label": "y"} | data, "model": "lightgbm"}
    with pool(folder / "store", 1500):
        large = resolve(study).dataset
    assert large.parts
    return large, resolve(study).dataset
