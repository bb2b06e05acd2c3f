"""A plain booster script that trains a study's model again."""

import json

from coord import boosters
from coord.outputs import model_files
from coord.outputs.model_files import Recipe
from coord.schema import BoosterName, DataPlan
from coord.state import StudyState, TrialState
from coord.storage import script as stored_rows

FILE = "reproduce.py"

_HEAD = '''"""Trains the model of study {study} again, without coord.

Beside the parameters, the same model needs all that is here: the rows as coord split and encoded
them, which columns are categories, and a new seed at each round where a job resumed. model.json
tells how to encode new rows. Other library versions, thread counts, devices or several actors may
change the last digits.
"""

{imports}
import pandas

{definitions}train = {train}
features = [f"f{{index}}" for index in range({features})]
categorical = {categorical!r}
'''
_BY_FOLD = '''

def as_seen_by(fold, rows):
    """Each fold trains on scores of free text that know none of its held-out labels."""
    own = {name: f"{name}_fold{fold}" for name in features}
    varying = [name for name in features if own[name] in rows]
    return rows.assign(**{name: rows[own[name]].fillna(rows[name]) for name in varying})
'''


def is_possible(state: StudyState) -> bool:
    """Say whether a script with only the boosters can train the study's model."""
    plan = state.training_plan
    have_scripts = all(boosters.kind(name).has_script for name in plan.training.boosters)
    return have_scripts and not plan.members.is_packed


def snippet(state: StudyState, job: TrialState) -> str | None:
    """Return code with a job's parameters, to use on other data."""
    recipe = model_files.trial_recipe(state, job)
    if not boosters.kind(recipe.booster).has_script:
        return None
    call = boosters.script(recipe.booster).TRAIN_CALL.format(rounds=recipe.model.rounds)
    text = f"import {boosters.kind(recipe.booster).library}\n\n"
    text += _params(recipe, seed=recipe.stages[0][1])
    if state.training_plan.training.log_labels:
        text += "# Train on log(1 + label). The model's scores are then log(1 + prediction).\n"
    return f"{text}model = {call}"


def script(state: StudyState, store: str) -> str:
    """Return the script. `store` is the store's folder or URL."""
    assert state.best
    training, recipes = state.training_plan.training, model_files.recipes(state)
    data, names = training.data, sorted({recipe.booster for recipe in recipes})
    refits = [recipe for recipe in recipes if recipe.model.is_refit]
    scored = [recipe for recipe in recipes if not recipe.model.is_refit]
    reading = stored_rows.reading(store, data, state.best.job.rows or data.rows, bool(refits))
    text = _HEAD.format(
        study=state.signature,
        imports="\n".join(f"import {boosters.kind(name).library}" for name in names),
        definitions=reading.definitions,
        train=reading.train,
        features=data.features,
        categorical=data.categorical,
    )
    if scored and _text_differs_by_fold(data):
        text += _BY_FOLD
    text += "".join(_function(name, state, recipes, reading.matrix) for name in names)
    text += "\n\nmodels = []  # Each with its weight in the mean of their predictions.\n"
    text += "".join(_fit(state, recipe) for recipe in scored)
    if refits and not data.folds:
        text += f"valid = {reading.valid}\n"
        if training.task == "ranking":
            text += 'valid["group"] += train.group.max() + 1\n'
        text += "train = pandas.concat([train, valid])  # final.refit\n"
    return text + "".join(_fit(state, recipe) for recipe in refits)


def _text_differs_by_fold(data: DataPlan) -> bool:
    return data.has_text and data.folds > 0 and not data.ordered


def _fit(state: StudyState, recipe: Recipe) -> str:
    """Return the lines that add one job's models to `models`."""
    data = state.training_plan.training.data
    text = _params(recipe)
    text += f"stages = {recipe.stages!r}  # The round that each ends at, and its seed.\n"
    scaling = _scaling(state, recipe)
    table = "scaled" if scaling else "train"
    loop, rows, weight = "", table, recipe.weight
    if data.folds and not recipe.model.is_refit:
        loop, rows = _each_fold(data, table)
        weight /= data.folds
    elif data.spans:
        start, stop = data.spans[-1]
        rows = f"{table}[{start}:{stop}]"
    fit = f"models.append(({weight!r}, fit_{recipe.booster}({rows}, params, stages)))\n"
    return text + scaling + loop + fit


def _each_fold(data: DataPlan, table: str) -> tuple[str, str]:
    """Return the head of a loop over the folds, and the rows that each trains on."""
    if data.spans:
        return f"for start, stop in {data.spans[:-1]!r}:\n    ", f"{table}[start:stop]"
    rows = f"{table}[train.fold {'<' if data.ordered else '!='} fold]"
    if _text_differs_by_fold(data):
        rows = f"as_seen_by(fold, {rows})"
    return f"for fold in range({data.folds}):\n    ", rows


def _scaling(state: StudyState, recipe: Recipe) -> str:
    """Return the lines that make `scaled`, if the booster had the rows in other units."""
    scaling = boosters.scaling_of(recipe.booster, state.training_plan.training, recipe.params)
    sources = state.settings.sources
    changes, remark = [], ""

    weight = "train.weight" if sources.get("weight") else "1"
    if scaling.weight != 1:
        weight += f" / {scaling.weight!r}"
    if scaling.relative_to:
        weight += f" * {scaling.relative_to!r} / train.label.abs()"
    if scaling.weight != 1 or scaling.relative_to:
        changes.append(f"weight={weight}")

    if scaling.log_labels:
        changes.append("label=train.label.map(math.log1p)")
        remark = "import math  # The label is math.expm1(max(0, prediction)).\n"
    elif scaling.moves_labels:
        remark = f"# For the label's units, multiply a prediction by {scaling.scale!r} and add "
        if sources.get("margin") and not scaling.is_log:
            changes += [f"label=(train.label - train.margin) / {scaling.scale!r}", "margin=0.0"]
            remark += "the margin.\n"
        else:
            changes.append(f"label=(train.label - {scaling.centre!r}) / {scaling.scale!r}")
            remark += f"{scaling.centre!r}.\n"
        if sources.get("margin") and scaling.is_log:
            changes.append(f"margin=train.margin - {scaling.log_shift!r}")
            remark += f"# First take {scaling.log_shift!r} off a new row's margin.\n"

    return f"{remark}scaled = train.assign({', '.join(changes)})\n" if changes else ""


def _function(name: BoosterName, state: StudyState, recipes: list[Recipe], matrix: str) -> str:
    sources, training = state.settings.sources, state.training_plan.training
    roles = {}
    if sources.get("weight") or training.relative_to:
        roles["weight"] = "rows.weight"
    if training.task == "ranking":
        roles["group"] = 'rows.groupby("group", sort=False).size().to_numpy()'
    if sources.get("margin"):
        roles["margin"] = 'rows.filter(like="margin").to_numpy().squeeze()'
    resumes = any(len(recipe.stages) > 1 for recipe in recipes)
    fits = [recipe.params for recipe in recipes]
    return boosters.script(name).function(matrix, roles, fits, resumes)


def _params(recipe: Recipe, **more: int) -> str:
    params = boosters.script(recipe.booster).params(recipe.params | more)
    lines = [f"    {json.dumps(key)}: {value!r},\n" for key, value in params.items()]
    return f"params = {{\n{''.join(lines)}}}\n"
