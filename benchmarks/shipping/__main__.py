"""Measure one part of shipping, and print a table. Rows that are in --out are not run again."""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import coord
from benchmarks import tables
from benchmarks.shipping import engines, serving, speed
from benchmarks.shipping.studies import files, fitted, peer
from coord.estimators import warmth

HERE = Path(__file__).parent


def loss_on_test(study: coord.Study) -> float:
    return next(iter(study.best.metrics["test"].values()))


def decisions(table: tables.Table, options: argparse.Namespace) -> dict:
    test = pd.read_csv(table.data["test"])
    model = fitted(table, options.seconds, metric="f1").model()
    warmth.release()
    arguments = *files(table), table.label, table.task, options.seconds
    autogluon = peer(options.peer, "autogluon", *arguments)
    predictions = {
        "coord": model.predict(test),
        "coord at 0.5": model.predict(test, threshold=0.5),
        "AutoGluon": np.array(autogluon["predictions"]),
    }
    rare = model.classes[1]
    is_rare = test[table.label] == rare
    row = {"positives in test": f"{is_rare.sum()} ({is_rare.mean():.1%})"}
    for name, classes in predictions.items():
        row[name] = f"{f1_score(is_rare, classes == rare):.3f}"
    return row


def intervals(table: tables.Table, options: argparse.Namespace) -> dict:
    test = pd.read_csv(table.data["test"])
    y = test[table.label]
    model = fitted(table, options.seconds).model()
    lower, upper = model.predict_interval(test, 0.9).T
    covered = y.between(lower, upper).mean()
    # The narrowest constant width that covers as many test rows, which no method could know.
    constant = 2 * np.quantile(np.abs(y - model.predict(test)), covered)
    return {
        "covered": f"{covered:.1%}",
        "width against a constant one": f"{(upper - lower).mean() / constant:.2f}",
    }


def text(table: tables.Table, options: argparse.Namespace) -> dict:
    shutil.copy(HERE / "tfidf.py", ".")
    ways = {"coord": {}, "TF-IDF": {"preprocessor": "tfidf:Words"}}
    if pd.read_csv(table.data["test"]).shape[1] > 2:
        ways["text dropped"] = {"drop": ["text"]}
    studies = {name: fitted(table, options.seconds, data) for name, data in ways.items()}
    row = {name: f"{loss_on_test(study):.4f}" for name, study in studies.items()}
    row.setdefault("text dropped", "no column left")
    row["coord's expected"] = f"{studies['coord'].info()['expected']['value']:.4f}"
    return row


PARTS = {
    "speed": speed.measure,
    "engines": engines.measure,
    "serving": serving.measure,
    "decisions": decisions,
    "intervals": intervals,
    "text": text,
}


def print_cells(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS, nargs="?", default="speed")
    tables.add_options(parser, "kept-out")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--peer", help="the Python of AutoGluon, or for speed of an earlier coord")
    parser.add_argument("--out", type=Path, help="by default build/shipping-PART.jsonl")
    options = parser.parse_args()
    out = (options.out or Path(f"build/shipping-{options.part}.jsonl")).absolute()
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch()
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    done = {row["table"] for row in rows}
    missing = [table for table in tables.chosen(options) if table.name not in done]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["COORD_HOME"] = folder + "/home"
        for table in missing:
            rows.append({"table": table.name} | PARTS[options.part](table, options))
            with out.open("a") as file:
                print(json.dumps(rows[-1], ensure_ascii=False), file=file)
        warmth.release()
    print_cells(rows[0])
    print_cells(["---"] * len(rows[0]))
    for row in rows:
        print_cells(map(str, row.values()))


if __name__ == "__main__":
    main()
