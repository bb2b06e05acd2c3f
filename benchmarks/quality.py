"""On each table, a study with only `data` beside untuned LightGBM with early stopping.

Both losses are computed here, by scikit-learn, from the files and `coord predict`'s output.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import pandas as pd
from sklearn import metrics

from benchmarks import shared_tables

COORD = str(Path(sys.executable).with_name("coord"))


def untuned_loss(data: dict[str, str], task: str) -> float:
    frames = [pd.read_csv(data[part]) for part in ("train", "valid", "test")]
    labels = [frame.pop(data["label"]) for frame in frames]
    if task != "regression":
        labels = [pd.Categorical(y, sorted(labels[0].unique())).codes for y in labels]
    for name in frames[0].select_dtypes(exclude="number"):
        categories = pd.CategoricalDtype(sorted(frames[0][name].dropna().unique()))
        for frame in frames:
            frame[name] = frame[name].where(frame[name].isin(categories.categories))
            frame[name] = frame[name].astype(categories)
    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    model = kind(n_estimators=10_000, verbosity=-1)
    stop = lightgbm.early_stopping(50, verbose=False)
    model.fit(frames[0], labels[0], eval_X=frames[1], eval_y=labels[1], callbacks=[stop])
    if task == "regression":
        return float(metrics.root_mean_squared_error(labels[2], model.predict(frames[2])))
    return float(metrics.log_loss(labels[2], model.predict_proba(frames[2])))


def predicted_loss(study: str, file: str, label: str, folder: Path) -> float:
    out = folder / "predictions.csv"
    subprocess.run([COORD, "predict", study, file, "--out", out], check=True, capture_output=True)
    predictions = pd.read_csv(out)
    if len(predictions.columns) == 1:
        return float(metrics.root_mean_squared_error(pd.read_csv(file)[label], predictions))
    truth = "proba_" + pd.read_csv(file, dtype=str)[label]
    names = sorted(predictions.columns[1:])
    return float(metrics.log_loss(truth, predictions[names].astype(float), labels=names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--data", type=Path, default=shared_tables.DEFAULT)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    index = shared_tables.index(options.data)
    print("| table | trials | test loss | untuned | gain | `predict` against `best.value` |")
    print("|---|---|---|---|---|---|")
    for name in options.tables or index:
        data = shared_tables.data_section(options.data.resolve(), name)
        with tempfile.TemporaryDirectory() as home:
            os.environ["COORD_HOME"] = home
            file = Path(home, "study.json")
            file.write_text(json.dumps({"data": data}))
            command = [COORD, "submit", file, "--json", *options.set]
            info = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
            valid, test = (
                predicted_loss(info["study"], data[part], data["label"], Path(home))
                for part in ("valid", "test")
            )
        untuned = untuned_loss(data, index[name]["task"])
        print(
            f"| {name} | {info['counts']['trials']} | {test:.5g} | {untuned:.5g} "
            f"| {1 - test / untuned:.1%} | {abs(valid - info['best']['value']):.0e} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
