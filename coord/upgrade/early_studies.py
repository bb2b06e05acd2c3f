"""Recognise a study that was submitted before coord recorded fingerprints, or hashed code.

Such a study is known only by what its journal holds. A plan here is JSON without its default
values. `coord.client.early_studies` compares the tables.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The defaults of those releases. They are history, and do not follow today's.
HOLDOUT_SHARE = 0.2
_MODELS = ["lightgbm"]
_SEARCH = {"algorithm": "auto", "eta": 3, "initial_trials": None, "seed": 0, "points": None}
_FINAL = {"ensemble": 1, "refit": False, "costs": None, "max_latency_ms": None}
_METRICS = {"binary": "logloss", "multiclass": "logloss", "regression": "rmse", "ranking": "ndcg"}
_ROUNDS = 2700
_PACED_ROUNDS = 10_800
_RUNGS_BELOW_THE_TOP = 3

# All that their plans and encodings could hold. One with any other key is a later release's.
_PLAN_KEYS = {
    *("training", "params", "metric", "direction", "space", "forbid", "search", "start"),
    *("start_from", "portfolio", "paced", *_FINAL),
    *("promotion", "members"),  # These are added as the journal is upgraded.
}
_TRAINING_KEYS = {"data", "task", "boosters"}
_DATA_KEYS = {
    *("encoding", "train", "valid", "test", "rows", "features", "categorical", "classes"),
    *("folds", "ordered", "preprocessor", "units"),
}
_ENCODING_KEYS = {"features", "label", "missing", "missing_in", "margin", "preprocessor", "inputs"}
_COLUMN_KEYS = {"name", "cells", "categories", "part"}

# Keys under `data` that say where a table is and how it is written. Its rows show their effect.
_READING_KEYS = {
    *("train", "valid", "test"),
    *("columns", "delimiter", "decimal", "dates", "encoding", "sheet"),
}
# These turn off checks that those releases did not have.
_CHECK_KEYS = {"keep", "split"}


def is_early_plan(plan: Json) -> bool:
    """Say whether this is a plan for boosters that a release without fingerprints could make."""
    training = plan.get("training")
    if not training:
        return False
    return (
        plan.keys() <= _PLAN_KEYS
        and training.keys() <= _TRAINING_KEYS
        and training["data"].keys() <= _DATA_KEYS
    )


def is_early_encoding(content: bytes) -> bool:
    """Say whether a stored encoding takes its table as it comes, as those releases did."""
    encoding = json.loads(content)
    if not encoding.keys() <= _ENCODING_KEYS:
        return False
    return all(column.keys() <= _COLUMN_KEYS for column in encoding["features"])


def has_data_keys(sources: Json, written: Json) -> bool:
    """Say whether a study's `data` section gave its columns the roles that a file gives them."""
    ignored = _READING_KEYS | _CHECK_KEYS

    def roles(section: Json) -> Json:
        return {key: value for key, value in section.items() if value and key not in ignored}

    return roles(sources) == roles(written)


def has_keys(plan: Json, written: Json, today: Json) -> bool:
    """Say whether an early plan is the one that a study file gave, apart from its data.

    Args:
        plan: The plan in the journal.
        written: The keys that the file sets. For every other, the plan must have the old default.
        today: Today's plan for the file, which has the written keys in their checked form.
    """
    models = list(dict.fromkeys(written.get("model", _MODELS)))
    final = {key: plan.get(key, default) for key, default in _FINAL.items()}
    return (
        list(plan["training"]["boosters"]) == models
        and plan["training"]["task"] == today["training"]["task"]
        and _is_same(plan.get("params", {}), written.get("params", {}))
        and final == _FINAL | written.get("final", {})
        and _has_metric(plan, written, today)
        and _has_search(plan, written.get("search", {}))
        and _has_space(plan, written, today)
    )


def _has_metric(plan: Json, written: Json, today: Json) -> bool:
    if plan["metric"] == today["metric"]:
        return bool(plan["direction"] == today["direction"])
    if written.get("metric"):
        return False
    # An objective that chooses the metric today may not have done so then.
    return bool(plan["metric"] == _METRICS[plan["training"]["task"]])


def _has_search(plan: Json, written: Json) -> bool:
    wanted = {key: written.get(key, default) for key, default in _SEARCH.items()}
    rounds = _PACED_ROUNDS if plan.get("paced") else _ROUNDS
    max_budget = written.get("max_budget") or max(rounds, written.get("min_budget") or 1)
    lowest_rung = int(max_budget / wanted["eta"] ** _RUNGS_BELOW_THE_TOP)
    min_budget = written.get("min_budget") or max(1, lowest_rung)
    wanted |= {"min_budget": min_budget, "max_budget": max_budget}
    return bool(_SEARCH | plan["search"] == wanted)


def _has_space(plan: Json, written: Json, today: Json) -> bool:
    if plan.get("start_from") != today.get("start_from"):
        return False
    if not _is_same(plan.get("forbid", []), today.get("forbid", [])):
        return False
    if written.get("space") is None and plan["space"]:
        # Each release had its own built-in space, and only a built-in space has a portfolio.
        return bool(plan.get("portfolio"))
    return _is_same(plan["space"], today["space"])


def _is_same(first: Any, second: Any) -> bool:
    """Compare as a signature does, to which 1, 1.0 and true are three values."""
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)


def ran_this_code(
    files: Iterable[Path], folder: str | None, first_folder: str | None, began: float
) -> bool:
    """Say whether a study without hashes of its code ran the files that are now in `folder`.

    All that can be known is that it came from there, and that no file was modified after it began.
    """
    return folder == first_folder and all(path.stat().st_mtime < began for path in files)
