"""Write the made-up tables of the tutorial: `python docs/sample_tables.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def customers(rows: int) -> pd.DataFrame:
    plan = rng.choice(["basic", "plus", "pro"], rows)
    fee = np.round(rng.gamma(8, 5, rows) + 20 * (plan == "pro"), 2)
    calls = rng.poisson(fee / 25)
    odds = np.exp(0.9 * calls + 1.2 * (plan == "basic") * (fee > 40) - 3.2)
    return pd.DataFrame(
        {
            "customer": [f"C{number:05}" for number in range(rows)],
            "store": rng.choice([f"S{number:02}" for number in range(40)], rows),
            "joined": np.datetime64("2022-01-01") + rng.integers(0, 900, rows),
            "plan": plan,
            "fee": fee,
            "calls": calls,
            "churn": np.where(rng.random(rows) < odds / (1 + odds), "yes", "no"),
        }
    )


def searches(queries: int) -> pd.DataFrame:
    match, clicks = rng.random((2, 10 * queries)).round(3)
    grade = np.clip(3 * match * clicks + match + rng.normal(0, 0.4, len(match)), 0, 3).astype(int)
    query = np.repeat(np.arange(queries), 10)
    return pd.DataFrame({"query": query, "match": match, "clicks": clicks, "grade": grade})


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
table = customers(2020)
table[:2000].to_csv(folder / "customers.csv", index=False)
table[2000:].drop(columns="churn").to_csv(folder / "new.csv", index=False)
searches(150).to_csv(folder / "searches.csv", index=False)
