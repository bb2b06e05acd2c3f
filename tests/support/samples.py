"""Made-up tables with text, gaps and a known signal, and scores worked out apart from coord."""

import numpy as np
import pandas as pd
from sklearn import metrics


def frame(task, rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "spend": rng.normal(size=rows),
            "noise": rng.normal(size=rows),
            "city": rng.choice(["Oslo", "Köln", "São Paulo", "Pune", "Nice, FR", "Lima"], rows),
            "member": rng.random(rows) < 0.4,
        }
    )
    signal = 2 * np.sin(2 * table.spend) + (table.age - 50) / 20 + table.member
    signal += 2 * table.city.isin(["Köln", "Pune"]) + rng.normal(scale=0.7, size=rows)
    table.loc[rng.random(rows) < 0.1, "spend"] = np.nan
    table.loc[rng.random(rows) < 0.05, "city"] = None
    if task == "binary":
        table["y"] = np.where(signal > 1, "yes", "no")
    elif task == "multiclass":
        table["y"] = np.array(["low", "mid", "top"])[np.digitize(signal, [0, 2])]
    else:
        table["y"] = 1000 * signal
    return table


def write(folder, task):
    """Write train, valid and test, and return the `data` section that names them."""
    data = {"label": "y"}
    for seed, (part, rows) in enumerate({"train": 3000, "valid": 1000, "test": 1000}.items()):
        data[part] = str(folder / f"{task}-{part}.csv")
        frame(task, rows, seed).to_csv(data[part], index=False)
    return data


def loss(predictions_file, table_file):
    """Return the RMSE or the log loss of what `coord predict` wrote."""
    predictions = pd.read_csv(predictions_file)
    truth = pd.read_csv(table_file).y
    if list(predictions) == ["prediction"]:
        return metrics.root_mean_squared_error(truth, predictions.prediction)
    chosen = [predictions.at[row, f"proba_{label}"] for row, label in enumerate(truth)]
    return -np.log(chosen).mean()
