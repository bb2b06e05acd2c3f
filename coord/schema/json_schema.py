"""The study file's JSON Schema, for editors: `python -m coord.schema.json_schema` prints it."""

import json
from collections.abc import Iterator
from typing import Any

from coord.schema import spec, specfile
from coord.schema.booster_names import BOOSTERS

FILE = "coord.schema.json"

Json = dict[str, Any]

MEANINGS = {
    "name": "Commands accept it in place of the file.",
    "comment": "Free text, shown with the study.",
    "data": "The tables and the label.",
    "trial": "A function, a command or HpBandSter's workers to tune, in place of data.",
    "model": "The kind, or a list to search over. Setting it gives one model, and not a blend.",
    "task": "What the label is. Inferred if absent.",
    "metric": "What to optimise: logloss, auc, f1, rmse, mae and others, or module:function.",
    "direction": "Whether the metric is to be low or high. Needed only for your own.",
    "params": "Parameters that are fixed for every trial.",
    "space": "The parameters to tune, or a file that holds them.",
    "search": "The algorithm and its budgets.",
    "stop": "When the study ends. The first rule that holds ends it.",
    "resources": "Where a job runs, and what it gets.",
    "final": "What the study's model is.",
    "track": "MLflow, or Weights & Biases.",
    "data.train": "A path, a URL, a folder of Parquet, a glob, or a name such as sklearn:digits.",
    "data.label": "The column to predict.",
    "data.valid": "A table to validate on, or several by name. Train is split if absent.",
    "data.test": "A table that is scored once, with the final model.",
    "data.drop": "Columns to leave out.",
    "data.keep": "Columns to use as features, though they look like keys or give the label away.",
    "data.split": (
        '"random" if new rows are drawn just like these: coord looks for no groups or times.'
    ),
    "data.categorical": "Columns to treat as categories.",
    "data.text": "Columns to treat as free text.",
    "data.positive": "The positive one of two classes.",
    "data.weight": "The column of row weights.",
    "data.margin": "The column of raw scores to boost from, or one for each class.",
    "data.group": "The column whose rows stay on one side of a split. For ranking, the query.",
    "data.time": "The column that orders the rows, or its parts as a list. The latest validate.",
    "data.missing": "More values that mean missing: a list, or a list for each column.",
    "data.folds": "How many folds to cross-validate on.",
    "data.fold": "The column that gives each row's fold.",
    "data.holdout": "The share of train to validate on.",
    "data.gap": "The time to leave between training rows and validation rows.",
    "data.window": "The most time that training rows may span.",
    "data.preprocessor": "A scikit-learn transformer, as module:name.",
    "data.sparse_columns": "The most columns to keep of a sparse table.",
    "data.columns": "The column names, for a file with no header.",
    "data.delimiter": "The character between cells.",
    "data.decimal": "The decimal mark.",
    "data.dates": "How to read a date such as 01/02/2024.",
    "data.encoding": "The text encoding, if it is not UTF-8 or UTF-16.",
    "data.sheet": "The sheet of a workbook.",
    "trial.function": "The function to tune, as module:name.",
    "trial.command": "The command to tune, as a list of arguments.",
    "trial.before": "Commands to run first.",
    "trial.metric": "Where the command's metric is: a file, a pattern, or both.",
    "trial.hpbandster": "Whether HpBandSter's own workers run the trials.",
    "trial.run_id": "The run_id that those workers use.",
    "search.algorithm": "How trials are drawn and promoted.",
    "search.min_budget": "The smallest budget of a rung. For a booster, a budget is rounds.",
    "search.max_budget": "The largest budget of a trial.",
    "search.eta": "Each rung has this many times the budget of the one below.",
    "search.iterations": "How many brackets to run.",
    "search.initial_trials": "Random trials before the algorithm's model chooses.",
    "search.max_parallel": "The most jobs that run at once.",
    "search.seed": "The seed of the split, the draws and the boosters.",
    "search.points": "For grid, how many values to try in each range.",
    "search.ignore": "Dimensions of the space to drop.",
    "search.forbid": "Combinations of values to leave out.",
    "search.start": "Configurations to try first, or an earlier study to take them from.",
    "stop.seconds": "The search time, over all submits.",
    "stop.trials": "The number of trials.",
    "stop.target": "A validation score that is good enough.",
    "stop.patience": "The number of trials without a better score.",
    "stop.job_seconds": "The most time for one job.",
    "stop.on_error": "continue, stop, or the number of failed jobs at which to stop.",
    "resources.pool": "The pool of workers that runs the jobs, or a list. By default, any.",
    "resources.priority": "Jobs of a higher one go first, and take slots from those of a lower.",
    "resources.owner": "Whose share of the fleet the study uses. By default, your login name.",
    "resources.actors": "How many Ray actors share one job's rows.",
    "resources.cpus": "Threads for each actor.",
    "resources.gpus": "A GPU, or a fraction of one, for each actor.",
    "resources.custom": "Other resources that each actor needs, by name.",
    "resources.placement": "How actors are placed on a Ray cluster's nodes.",
    "final.ensemble": "auto for a blend, or the most models to average.",
    "final.refit": "Whether to train the chosen models again, on the validation rows too.",
    "final.costs": "The costs of the two kinds of error, for which a threshold is tuned.",
    "final.speed": "Which point ships, on the curve of a blend's loss against its speed.",
    "final.max_latency_ms": "The most time for predicting one row.",
    "track.mlflow": "Log to MLflow.",
    "track.wandb": "Log to Weights & Biases.",
}

# The other ways in which a key may be written. pydantic shows only the one that it parses to.
_CELL = {"type": ["string", "number", "boolean"]}
_CELLS = {"anyOf": [_CELL, {"type": "array", "items": _CELL}]}
_TRACKER = {"enum": list(spec.Track.model_fields)}
_OTHER_FORMS: dict[tuple[str, ...], Json] = {
    ("model",): {"enum": list(BOOSTERS)},
    ("track",): {"anyOf": [_TRACKER, {"type": "array", "items": _TRACKER}]},
    ("track.mlflow", "track.wandb"): {"type": "boolean"},
    ("data.label", "data.positive", "data.weight", "data.group", "data.fold", "data.sheet"): _CELL,
    ("data.drop", "data.keep", "data.categorical", "data.text"): _CELLS,
    ("data.margin", "data.columns", "data.time"): _CELLS,
    ("data.missing",): {"anyOf": [_CELLS, {"type": "object", "additionalProperties": _CELLS}]},
    ("data.valid", "search.ignore", "space"): {"type": "string"},
    ("trial.command", "trial.before"): {"type": "array"},
    ("search.algorithm",): {"enum": list(spec.ALIASES)},
    ("resources.priority",): {"enum": list(spec.PRIORITIES)},
}


def text() -> str:
    """Return the schema as docs/study.schema.json has it."""
    schema = _untitled(spec.Spec.model_json_schema())
    _allow_other_spaces(schema)
    other_forms = {key: form for keys, form in _OTHER_FORMS.items() for key in keys}
    for key, entry in _entries(schema):
        if key in other_forms:
            parsed_form = {name: entry.pop(name) for name in list(entry) if name != "default"}
            entry["anyOf"] = [parsed_form, other_forms[key]]
        entry["description"] = MEANINGS[key]
    schema["properties"][specfile.POINTER] = {"type": "string"}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A coord study"}
    return json.dumps(head | schema, indent=1) + "\n"


def _untitled(value: Any) -> Any:
    """Return a schema without pydantic's titles, which only repeat the keys."""
    if isinstance(value, dict):
        return {key: _untitled(item) for key, item in value.items() if key != "title"}
    return value


def _allow_other_spaces(schema: Json) -> None:
    """Let a dimension be a constant, or be written as another tool writes it."""
    dimension = schema["$defs"]["Dimension"]["properties"]
    dimension["type"]["enum"].append("constant")
    dimension["value"] = {}
    has_a_range = {"type": "object", "anyOf": [{"required": ["low"]}, {"required": ["high"]}]}
    either = {"anyOf": [{"$ref": "#/$defs/Dimension"}, {"not": has_a_range}]}
    schema["properties"]["space"] = {"type": ["object", "null"], "additionalProperties": either}


def _entries(schema: Json) -> Iterator[tuple[str, Json]]:
    """Yield each top-level key and each key of a section, with its part of the schema."""
    for name, entry in schema["properties"].items():
        yield name, entry
        section = schema["$defs"].get(name.title(), {})
        for key, inner_entry in section.get("properties", {}).items():
            yield f"{name}.{key}", inner_entry


if __name__ == "__main__":
    print(text(), end="")
