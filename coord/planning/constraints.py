"""Put what a study says of its columns onto every feature that is made from them."""

import json
from collections import defaultdict
from typing import Any

from coord import boosters
from coord.boosters.parameters import INTERACTIONS, MONOTONE
from coord.data import monotone
from coord.data.encoded_data import Dataset
from coord.errors import InputError, located
from coord.planning.feature_places import FeaturePlaces
from coord.schema import BoosterName, ByBooster, Config, Dimensions, Training

Tried = dict[str, list[Any]]  # The listed values that a parameter may have in some trial.


def placed(fixed: ByBooster, data: Dataset) -> ByBooster:
    """Return the parameters with each column replaced by the places of its features.

    A constraint is on the study's model, so one that any kind has is given to all of them.
    """
    features = FeaturePlaces(data)
    constraints: Config = {}
    for params in fixed.values():
        constraints |= {key: params[key] for key in (MONOTONE, INTERACTIONS) if key in params}
    by_model: ByBooster = {model: {} for model in fixed}
    for model, params in fixed.items():
        for key, value in (constraints | params).items():
            with located(f"params.{key}"):
                if key in constraints and value != constraints[key]:
                    raise InputError("the boosters have different ones. Give one for all.")
                is_empty_constraint = key in constraints and not value
                if not is_empty_constraint:
                    by_model[model][key] = _placed(model, key, value, features)
    return by_model


def _placed(model: BoosterName, key: str, value: Any, features: FeaturePlaces) -> Any:
    parameters = boosters.kind(model).parameters
    has_none = f"{model} has none. Remove them, or take {model} out of model."
    if key == INTERACTIONS:
        groups = [features.of_group(columns) for columns in _groups(value)]
        if parameters.interactions is None:
            raise InputError(has_none)
        return parameters.interactions(groups)
    if key == MONOTONE:
        if MONOTONE not in parameters.per_feature:
            raise InputError(has_none)
        return features.by_feature(monotone.signs(value), 0, reaches_derived=False)
    if key in parameters.per_feature and isinstance(value, dict | list):
        return features.by_feature(value, parameters.per_feature[key], reaches_derived=True)
    return value


def _groups(value: Any) -> list[list[Any]]:
    """Return groups of columns. The libraries' spellings "[0,1],[2]" and "[[0,1],[2]]" do too."""
    if isinstance(value, str):
        has_outer_brackets = value.replace(" ", "").startswith("[[")
        try:
            value = json.loads(value if has_outer_brackets else f"[{value}]")
        except ValueError:
            value = None
    if isinstance(value, list) and all(isinstance(group, list) for group in value):
        return value
    raise InputError('it takes groups of columns. Write it like [["age", "income"], ["city"]].')


def check(training: Training, space: Dimensions, data: Dataset) -> None:
    """Refuse a monotone constraint that the model would not keep."""
    features = FeaturePlaces(data)
    for model, booster in training.boosters.items():
        tried = _tried(training, model, space)
        section = "params" if MONOTONE in booster.params else "space"
        with located(f"{section}.{MONOTONE}"):
            for signs in tried[MONOTONE]:
                if not isinstance(signs, list) or len(signs) != features.count:
                    raise InputError(
                        f"in a space, each choice is a list of {features.count} signs, one for "
                        "each feature. Write that, or move it to params."
                    )
                if any(signs):
                    features.check_monotone(signs)
                    _check_is_kept(model, training, tried)


def _tried(training: Training, model: BoosterName, space: Dimensions) -> Tried:
    booster = training.boosters[model]
    tried: Tried = defaultdict(list)
    for name, value in (training.defaults.get(model, {}) | booster.params).items():
        tried[name].append(value)
    for key, name in booster.names.items():
        tried[name] += space[key].values or []
    for key, main_names in booster.sets.items():
        for params in space[key].values or []:
            for alias in params.keys() & main_names.keys():
                tried[main_names[alias]].append(params[alias])
    return tried


def _check_is_kept(model: BoosterName, training: Training, tried: Tried) -> None:
    kind = boosters.kind(model)
    if training.task == "multiclass":
        raise InputError(
            "of several classes, the probabilities cannot all rise or fall with a column. Remove "
            'it, or set task to "regression" if the classes have an order.'
        )
    for objective in tried["objective"]:
        if objective in kind.objectives.not_monotone:
            raise InputError(
                f"{model} does not keep them with the objective {objective}. Remove one of the two."
            )
    for name in kind.parameters.needs_finite:
        if any(tried[name]):
            raise InputError(f"{model} does not keep them with {name}. Remove one of the two.")
