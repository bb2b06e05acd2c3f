"""A plain booster script that trains a study's model again."""

import json

from coord import boosters
from coord.outputs import model_files
from coord.outputs.model_files import Recipe
from coord.schema import BoosterName
from coord.state import StudyState, views
from coord.storage import matrices, parts

FILE = "reproduce.py"

_HEAD = '''"""Trains the model of study {study} again, without coord.

Beside the parameters, the same model needs all that is here: the rows as coord split and encoded
them, which columns are categories, and a new seed at each round where a job resumed. model.json
tells how to encode new rows. Other library versions, thread counts, devices or several actors may
change the last digits.
"""

{imports}
import pandas

{reading}train = {train}
'''
_PARTS = '''import fsspec
import json
import math
import numpy


def read(name):
    """The start of each part. coord found the bins on a sample, so its trees differ a little."""
    with fsspec.open({root!r} + "/parts.json") as file:
        parts = json.load(file)["sets"][name]
    each = []
    for part in parts:
        with fsspec.open({root!r} + "/" + part["name"]) as file:
            each.append(numpy.load(file)[: math.ceil({share!r} * part["rows"])].copy())
    rows = {{role: numpy.concatenate([one[role] for one in each]) for role in each[0].dtype.names}}
    table = pandas.DataFrame(rows["x"]).add_prefix("f").assign(label=rows["y"])
    for role in list(rows)[2:]:
        cells = pandas.DataFrame(rows[role])
        table = table.join(cells.add_prefix(role) if rows[role].ndim > 1 else cells[0].rename(role))
    return table


'''
_SPARSE = """import numpy
import scipy.sparse


def matrix(rows):
    ends = numpy.cumsum([0, *map(len, rows["indices"])])
    values, columns = (numpy.concatenate(list(rows[name])) for name in ("values", "indices"))
    return scipy.sparse.csr_matrix((values, columns, ends), (len(rows), {features}))


"""
_JOINED = """valid = {valid}
{shift}train = pandas.concat([train, valid])  # final.refit
"""
_COLUMNS = """features = [f"f{{index}}" for index in range({features})]
categorical = {categorical!r}
"""
_BY_FOLD = '''

def as_seen_by(fold, rows):
    """Each fold trains on scores of free text that know none of its held-out labels."""
    own = {name: f"{name}_fold{fold}" for name in features}
    varying = [name for name in features if own[name] in rows]
    return rows.assign(**{name: rows[own[name]].fillna(rows[name]) for name in varying})
'''


def snippet(state: StudyState) -> str:
    """The best trial's parameters, to use on other data."""
    assert state.best
    best = model_files.recipe(state, state.best)
    rounds, seed = best.stages[-1][0], best.stages[0][1]
    call = boosters.info(best.booster).TRAIN_CALL.format(rounds=rounds)
    text = f"import {best.booster}\n\n{_params(best, seed=seed)}"
    if state.training_plan.training.log_labels:
        text += "# Train on log(1 + label). The model's scores are then log(1 + prediction).\n"
    return f"{text}model = {call}"


def script(state: StudyState, store: str) -> str:
    """Write the script for one model or an ensemble. `store` is the store's folder or URL."""
    training, recipes = state.training_plan.training, model_files.recipes(state)
    data, names = training.data, sorted({one.booster for one in recipes})
    is_refit = views.is_refitted(state)
    root = store.rstrip("/")
    urls = (f"{root}/{matrices.key(digest)}" for digest in (data.train, data.valid[0][1]))
    train, valid = (f"pandas.read_parquet({url!r})" for url in urls)
    reading = _SPARSE.format(features=data.features) if data.stored_values else ""
    used = (state.best and state.best.job.rows) or data.rows
    if data.parts and (used > data.parts.sampled or is_refit):
        folder = f"{root}/{parts.root(data.parts.folder)}"
        reading = _PARTS.format(root=folder, share=used / data.rows)
        train, valid = 'read("train")', 'read("valid")'
    imports = "\n".join(f"import {name}" for name in names)
    text = _HEAD.format(study=state.signature, imports=imports, reading=reading, train=train)
    if is_refit and not data.folds:
        shift = 'valid["group"] += train.group.max() + 1\n' * (training.task == "ranking")
        text += _JOINED.format(valid=valid, shift=shift)
    text += _COLUMNS.format(features=data.features, categorical=data.categorical)
    if data.has_text and data.folds and not (data.ordered or is_refit):
        text += _BY_FOLD
    text += "".join(_function(name, state, recipes) for name in names)
    text += "\n\nmodels = []  # Each with its weight in the mean of their predictions.\n"
    for one in recipes:
        text += _params(one)
        text += f"stages = {one.stages!r}  # The round that each ends at, and its seed.\n"
        lines, table = _scaled(state, one)
        text += lines
        rows, weight = table, one.weight
        if data.spans and not is_refit:
            text += f"for start, stop in {data.spans[:-1]!r}:\n    "
            rows, weight = f"{table}[start:stop]", weight / data.folds
        elif data.spans:
            rows = "{}[{}:{}]".format(table, *data.spans[-1])
        elif data.folds and not is_refit:
            text += f"for fold in range({data.folds}):\n    "
            rows = f"{table}[train.fold {'<' if data.ordered else '!='} fold]"
            if data.has_text and not data.ordered:
                rows = f"as_seen_by(fold, {rows})"
            weight /= data.folds
        text += f"models.append(({weight!r}, fit_{one.booster}({rows}, params, stages)))\n"
    return text


def _scaled(state: StudyState, recipe: Recipe) -> tuple[str, str]:
    """The lines that give the rows the units that the booster had, and the name of those rows."""
    how = boosters.scaling_of(recipe.booster, state.training_plan.training, recipe.params)
    has_margin, changes, remark = bool(state.settings.sources.get("margin")), [], ""
    weight = "train.weight" if state.settings.sources.get("weight") else "1"
    if how.weight != 1:
        weight += f" / {how.weight!r}"
    if how.relative_to:
        weight += f" * {how.relative_to!r} / train.label.abs()"
    if how.weight != 1 or how.relative_to:
        changes.append(f"weight={weight}")
    if how.log_labels:
        changes.append("label=train.label.map(math.log1p)")
        remark = "import math  # The label is math.expm1(max(0, prediction)).\n"
    elif how.moves_labels:
        is_own = has_margin and not how.is_log
        offset = "train.margin" if is_own else repr(how.centre)
        changes.append(f"label=(train.label - {offset}) / {how.scale!r}")
        margin = "0.0" if is_own else f"train.margin - {how.log_shift!r}"
        changes += [f"margin={margin}"] * has_margin
        added = "the margin" if is_own else offset
        remark = (
            f"# For the label's units, multiply a prediction by {how.scale!r} and add {added}.\n"
        )
        if has_margin and how.is_log:
            remark += f"# First take {how.log_shift!r} off a new row's margin.\n"
    if not changes:
        return "", "train"
    return f"{remark}scaled = train.assign({', '.join(changes)})\n", "scaled"


def _function(name: BoosterName, state: StudyState, recipes: list[Recipe]) -> str:
    sources, is_ranking = state.settings.sources, state.training_plan.training.task == "ranking"
    is_weighted = sources.get("weight") or state.training_plan.training.relative_to
    extras = {
        "weight": is_weighted and "rows.weight",
        "group": is_ranking and 'rows.groupby("group", sort=False).size().to_numpy()',
        "margin": sources.get("margin") and 'rows.filter(like="margin").to_numpy().squeeze()',
    }
    given = {role: str(code) for role, code in extras.items() if code}
    resumes = any(one.stages[1:] for one in recipes)
    is_sparse = state.training_plan.training.data.stored_values
    matrix = "matrix(rows)" if is_sparse else "rows[features].to_numpy()"
    return boosters.script(name).function(matrix, given, [one.params for one in recipes], resumes)


def _params(recipe: Recipe, **more: int) -> str:
    params = boosters.script(recipe.booster).params(recipe.params | more)
    lines = (f"    {json.dumps(key)}: {value!r},\n" for key, value in params.items())
    return f"params = {{\n{''.join(lines)}}}\n"
