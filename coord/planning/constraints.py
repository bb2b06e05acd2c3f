"""Put what a study says of its columns onto every feature that is made from them."""

import json
from typing import Any

from coord import boosters
from coord.data import monotone
from coord.data.encoded_data import Dataset
from coord.errors import InputError, listed, located, quoted, suggest
from coord.schema import BoosterName, ByBooster, Config, Dimensions, Training

MONOTONE, INTERACTIONS = "monotone_constraints", "interaction_constraints"
_SHARED = {MONOTONE, INTERACTIONS}


def placed(params: ByBooster, data: Dataset) -> ByBooster:
    """Return the parameters with each column replaced by the places of its features.

    A constraint is on the study's model, so one that any booster has is given to all of them.
    """
    features = _Features(data)
    shared = {key: one[key] for one in params.values() for key in one.keys() & _SHARED}
    found: ByBooster = {model: {} for model in params}
    for model, own in params.items():
        for key, value in (shared | own).items():
            with located(f"params.{key}"):
                if key in shared and value != shared[key]:
                    raise InputError("the boosters have different ones. Give one for all.")
                if key not in shared or value:
                    found[model][key] = _placed(model, key, value, features)
    return found


def check(training: Training, space: Dimensions, data: Dataset) -> None:
    """Refuse a monotone constraint that the model would not keep."""
    features = _Features(data)
    for model, booster in training.boosters.items():
        chosen = training.defaults.get(model, {}) | booster.params
        tried = {name: [value] for name, value in chosen.items()}
        for key, name in booster.names.items():
            tried[name] = [*tried.get(name, []), *(space[key].values or ())]
        for key, names in booster.sets.items():
            for one in space[key].values or ():
                for own in one.keys() & names.keys():
                    tried.setdefault(names[own], []).append(one[own])
        where = "params" if MONOTONE in booster.params else "space"
        with located(f"{where}.{MONOTONE}"):
            for signs in tried.get(MONOTONE, ()):
                if not isinstance(signs, list) or len(signs) != features.count:
                    raise InputError(
                        f"in a space, each choice is a list of {features.count} signs, one for "
                        "each feature. Write that, or move it to params."
                    )
                if any(signs):
                    features.check_monotone(signs)
                    _check_booster(model, training, tried)


def _check_booster(model: BoosterName, training: Training, tried: dict[str, list[Any]]) -> None:
    info = boosters.info(model)
    if training.task == "multiclass":
        raise InputError(
            "of several classes, the probabilities cannot all rise or fall with a column. Remove "
            'it, or set task to "regression" if the classes have an order.'
        )
    for objective in tried.get("objective", ()):
        if objective in info.NOT_MONOTONE:
            raise InputError(
                f"{model} does not keep them with the objective {objective}. Remove one of the two."
            )
    for name in info.NEEDS_FINITE:
        if any(tried.get(name, ())):
            raise InputError(f"{model} does not keep them with {name}. Remove one of the two.")


def _placed(model: BoosterName, key: str, value: Any, features: "_Features") -> Any:
    info = boosters.info(model)
    if key == INTERACTIONS:
        return info.interactions([features.group(one) for one in _groups(value)])
    if key == MONOTONE:
        return features.each(monotone.signs(value), 0, reaches_derived=False)
    if key in info.PER_FEATURE and isinstance(value, dict | list):
        return features.each(value, info.PER_FEATURE[key], reaches_derived=True)
    return value


def _groups(value: Any) -> list[list[Any]]:
    """Parse the libraries' spellings too: "[0,1],[2]" and "[[0,1],[2]]"."""
    if isinstance(value, str):
        text = value.replace(" ", "")
        try:
            value = json.loads(value if text.startswith("[[") else f"[{value}]")
        except ValueError:
            value = None
    if isinstance(value, list) and all(isinstance(one, list) for one in value):
        return value
    raise InputError('it takes groups of columns. Write it like [["age", "income"], ["city"]].')


class _Features:
    """The boosters know a feature only by its place."""

    def __init__(self, data: Dataset) -> None:
        encoding = data.encoding
        self._left_out: list[str] = data.chosen.get("drop", [])
        self._columns, self._sparse = encoding.features, encoding.sparse
        self._titles, self.count = encoding.titles, encoding.width
        self._of_column: dict[str, list[int]] = {}
        sources = self._titles if self._sparse else [column.name for column in self._columns]
        for place, name in enumerate(sources):
            self._of_column.setdefault(name, []).append(place)

    def each(self, given: Config | list[Any], neutral: Any, reaches_derived: bool) -> list[Any]:
        """Return a value for each feature, from values by name or in the columns' order."""
        if isinstance(given, list):
            self._check_places_are_known()
            if len(given) == self.count and not self._sparse:
                return given
            given = dict(zip(self._ordered(len(given)), given, strict=True))
        found = [neutral] * self.count
        for name, value in given.items():
            places = self._places(name)
            for place in places if reaches_derived else places[:1]:
                found[place] = value
        return found

    def group(self, members: list[Any]) -> list[int]:
        """Return the places of all features of those columns."""
        return list(dict.fromkeys(place for one in members for place in self._places(one)))

    def check_monotone(self, signs: list[Any]) -> None:
        for column, sign in zip(self._columns, signs, strict=False):
            if not sign or column.part:
                continue
            name = quoted(column.name)
            if column.categories is not None or column.aspect:
                raise InputError(
                    f"{name} holds {'text' if column.aspect else 'categories'}, with no order to "
                    "follow. Remove its constraint, or write it as numbers."
                )
            others = self._of_column[column.name][1:]
            if others:
                raise InputError(
                    f"the model also takes {quoted(self._titles[others[0]])}, which rises and "
                    f"falls as {name} rises. Give the constraints in params, by column name."
                )

    def _check_places_are_known(self) -> None:
        if self._left_out:
            raise InputError(
                f"it goes by the columns' order, and {listed(self._left_out)} was left out of the "
                "features. Give it by column name, or name that in data.drop or data.keep."
            )

    def _ordered(self, size: int) -> list[str]:
        """Return the names of the columns that a list of that size is for."""
        if not self._sparse:
            names = list(self._of_column)
        elif self._sparse.width is None and size > self._sparse.columns[-1]:
            names = list(map(str, range(size)))
        else:
            names = list(map(str, range(self._sparse.width or self._sparse.columns[-1] + 1)))
        if len(names) != size:
            raise InputError(
                f"it has {size} values, and the model takes {len(names)} columns. Give them by "
                f"name, like {json.dumps({names[0]: 1}, ensure_ascii=False)}."
            )
        return names

    def _places(self, column: Any) -> list[int]:
        """Return the features of a column, which is given by its name or its place."""
        name = str(column)
        if name in self._of_column and (isinstance(column, str) or self._sparse):
            return self._of_column[name]
        if self._sparse and name.isdecimal():
            return []  # Train has too few values in it, so the model does not take it.
        if column in self._titles:
            return [self._titles.index(name)]
        if name in self._left_out:
            raise InputError(f"{quoted(name)} was left out of the features. Name it in data.keep.")
        if name.isdecimal() and int(name) < self.count:
            self._check_places_are_known()
            return self._places(self._titles[int(name)])
        raise InputError(
            f"there is no feature {quoted(name)}. {suggest(name, list(self._of_column))}"
        )
