"""A plain booster script that trains a study's model again."""

import json

from coord.base.record import Config
from coord.outputs import model_files
from coord.outputs.model_files import Recipe
from coord.schema.spec import BoosterName
from coord.state import StudyState
from coord.storage import matrices

FILE = "reproduce.py"

_HEAD = '''"""Trains the model of study {study} again, without coord.

Beside the parameters, the same model needs all that is here: the rows as coord split and encoded
them, which columns are categories, and a new seed at each round where a job resumed. model.json
tells how to encode new rows. Other library versions, thread counts, devices or several actors may
change the last digits.
"""

{imports}
import pandas

train = pandas.read_parquet({train!r})
'''
_JOINED = """valid = pandas.read_parquet({valid!r})
{shift}train = pandas.concat([train, valid])  # final.refit
"""
_COLUMNS = """features = [f"f{{index}}" for index in range({features})]
categorical = {categorical!r}
"""
_LIGHTGBM = """

def fit_lightgbm(rows, params, stages):
    data = lightgbm.Dataset(
        rows[features].to_numpy(),
        rows.label,{extras}
        categorical_feature=categorical,
        params=params,
        free_raw_data=False,
    ).construct()  # Before the seed is set, which would change the bins.{margin}
    booster = None
    for last_round, seed in stages:
        booster = lightgbm.train(
            params | {{"seed": seed}}, data, 1, init_model=booster, keep_training_booster=True
        )
        for _ in range(30 * last_round):  # A round that finds no split does not count.
            if booster.current_iteration() >= last_round:
                break
            booster.update()
    return booster
"""
_KEEP_MARGIN = """
    # On resuming, LightGBM puts the model's scores in the margin's place: add it again.
    margin = data.get_init_score().ravel("F")
    data.set_init_score = lambda scores: data.set_field("init_score", scores + margin)"""
_XGBOOST = """

def fit_xgboost(rows, params, stages):
    data = xgboost.DMatrix(
        rows[features].to_numpy(),
        rows.label,{extras}
        feature_types=["c" if i in {categorical} else "q" for i in range(len(features))],
        enable_categorical=True,
    )
    booster, done = None, 0
    for last_round, seed in stages:
        seeded = params | {{"seed": seed}}
        booster = xgboost.train(seeded, data, last_round - done, xgb_model=booster)
        done = last_round
    return booster
"""
_QUERIES = 'rows.groupby("group", sort=False)'


def snippet(state: StudyState) -> str:
    """The best trial's parameters, to use on other data."""
    assert state.best
    best = model_files.recipe(state, state.best)
    rounds, seed = best.stages[-1][0], best.stages[0][1]
    call = f"{best.booster}.train(params, train_set, num_boost_round={rounds})"
    return f"import {best.booster}\n\n{_params(best, seed=seed)}model = {call}"


def script(state: StudyState, store: str) -> str:
    """`store` is the store's folder or URL."""
    training, recipes = state.plan.training, model_files.recipes(state)
    assert training
    data, names = training.data, sorted({one.booster for one in recipes})
    is_refit = state.plan.refit and bool(state.final and state.final.result)
    train, valid = (
        f"{store.rstrip('/')}/{matrices.key(d)}" for d in (data.train, data.valid[0][1])
    )
    imports = "\n".join(f"import {name}" for name in names)
    text = _HEAD.format(study=state.signature, imports=imports, train=train)
    if is_refit and not data.folds:
        shift = 'valid["group"] += train.group.max() + 1\n' * (training.task == "ranking")
        text += _JOINED.format(valid=valid, shift=shift)
    text += _COLUMNS.format(features=data.features, categorical=data.categorical)
    text += "".join(_function(name, state, recipes) for name in names)
    text += "\n\nmodels = []  # Each with its weight in the mean of their predictions.\n"
    for one in recipes:
        text += (
            f"{_params(one)}stages = {one.stages!r}  # The round that each ends at, and its seed.\n"
        )
        rows, weight = "train", one.weight
        if data.folds and not is_refit:
            text += f"for fold in range({data.folds}):\n    "
            rows, weight = (
                f"train[train.fold {'<' if data.ordered else '!='} fold]",
                weight / data.folds,
            )
        text += f"models.append(({weight!r}, fit_{one.booster}({rows}, params, stages)))\n"
    return text


def _function(name: BoosterName, state: StudyState, recipes: list[Recipe]) -> str:
    assert state.plan.training
    sources, extras = state.settings.sources, {}
    is_ranking = state.plan.training.task == "ranking"
    if sources.get("weight"):
        by_query = is_ranking and name == "xgboost"
        extras["weight"] = f"{_QUERIES}.weight.first()" if by_query else "rows.weight"
    if is_ranking:
        extras["group"] = f"{_QUERIES}.size().to_numpy()"
    if sources.get("margin"):
        key = "init_score" if name == "lightgbm" else "base_margin"
        extras[key] = 'rows.filter(like="margin").to_numpy().squeeze()'
    lines = "".join(f"\n        {key}={value}," for key, value in extras.items())
    if name == "lightgbm":
        resumes = "init_score" in extras and any(one.stages[1:] for one in recipes)
        return _LIGHTGBM.format(extras=lines, margin=_KEEP_MARGIN * resumes)
    is_linear = any(one.params.get("booster") == "gblinear" for one in recipes)
    return _XGBOOST.format(extras=lines, categorical="[]" if is_linear else "categorical")


def _params(recipe: Recipe, **more: int) -> str:
    params: Config = {**recipe.params, **more} | (
        {"verbosity": -1} if recipe.booster == "lightgbm" else {}
    )
    if recipe.booster == "xgboost" and isinstance(params.get("monotone_constraints"), list):
        params["monotone_constraints"] = tuple(params["monotone_constraints"])
    lines = (f"    {json.dumps(key)}: {value!r},\n" for key, value in params.items())
    return f"params = {{\n{''.join(lines)}}}\n"
