"""Made-up tables with what business tables have: customers, dates and columns filled in later."""

import numpy as np
import pandas as pd

from coord.client import resolve
from tests.support.in_place import pool


def plain(rows=600, seed=0):
    """Independent rows, whose label depends on `u` and `v`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.normal(size=rows).round(4) for name in "uvwx"})
    return table.assign(y=(table.u + table.v + rng.logistic(size=rows) > 0).astype(int))


def amounts(rows=600, seed=0):
    table = plain(rows, seed)
    noise = np.random.default_rng([seed, 1]).normal(size=rows)
    return table.assign(y=(table.u + table.v + noise).round(4))


def orders(names, seed=0, taste=1.5):
    """Six orders for each customer, in no order. `taste` is how much customers differ."""
    rng = np.random.default_rng([seed, 2])
    table, owner = amounts(6 * len(names), seed), rng.permutation(6 * len(names)) // 6
    table["y"] += taste * rng.normal(size=len(names))[owner]
    return table.assign(who=np.array(names)[owner])


def dated(drift, rows=900, seed=0):
    """Three rows a day, in no order, with busy weekends. `drift` is a day's step in the level."""
    rng = np.random.default_rng([seed, 3])
    table, day = amounts(rows, seed), rng.permutation(rows) // 3
    date = pd.Timestamp("2022-03-01") + pd.to_timedelta(day, "D")
    table["y"] += np.cumsum(rng.normal(0, drift, rows))[day] + 3 * (date.day_of_week > 4)
    return table.assign(date=date)


def loaded(table, **data):
    """As a blend gets it."""
    return resolve({"data": {"train": table, "label": "y"} | data}).dataset


def loaded_on_the_pool(table, folder, **data):
    """As a large table, and as one model gets it in memory."""
    table.to_parquet(path := folder / "table.parquet", row_group_size=200)
    study = {"data": {"train": str(path), "label": "y"} | data, "model": "lightgbm"}
    with pool(folder / "store", 1500):
        large = resolve(study).dataset
    assert large.parts
    return large, resolve(study).dataset
