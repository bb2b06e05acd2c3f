"""Find the features that are made from a column. A kind knows a feature only by its place."""

import json
from typing import Any

from coord.data.encoded_data import Dataset
from coord.errors import InputError, listed, quoted, suggest
from coord.schema import Config


class FeaturePlaces:
    def __init__(self, data: Dataset) -> None:
        self._encoding = data.encoding
        self._titles = data.encoding.titles
        self._left_out: list[str] = data.chosen.get("drop", [])  # By coord, and not by the study.
        self.count = data.encoding.width
        self._by_column: dict[str, list[int]] = {}
        for place, column in enumerate(data.encoding.sources):
            self._by_column.setdefault(column, []).append(place)

    def by_feature(
        self, given: Config | list[Any], neutral: Any, reaches_derived: bool
    ) -> list[Any]:
        """Return a value for each feature, from values by column name or in the columns' order.

        With `reaches_derived`, all of a column's features get its value, and not only the first.
        """
        if isinstance(given, list):
            self._check_order_is_known()
            if given and len(given) == len(self._encoding.features):
                return given
            given = dict(zip(self._columns_in_order(len(given)), given, strict=True))
        values = [neutral] * self.count
        for column, value in given.items():
            places = self._places(column)
            if not reaches_derived:
                places = places[:1]
            for place in places:
                values[place] = value
        return values

    def of_group(self, columns: list[Any]) -> list[int]:
        """Return the places of all features of those columns."""
        places = (place for column in columns for place in self._places(column))
        return list(dict.fromkeys(places))

    def check_monotone(self, signs: list[Any]) -> None:
        """Refuse a sign for a column that has no order, or that has other features too."""
        for column, sign in zip(self._encoding.features, signs, strict=False):
            if not sign or column.part:
                continue
            name = quoted(column.name)
            if column.categories is not None or column.aspect:
                raise InputError(
                    f"{name} holds {'text' if column.aspect else 'categories'}, with no order to "
                    "follow. Remove its constraint, or write it as numbers."
                )
            derived = self._by_column[column.name][1:]
            if derived:
                raise InputError(
                    f"the model also takes {quoted(self._titles[derived[0]])}, which rises and "
                    f"falls as {name} rises. Give the constraints in params, by column name."
                )

    def _check_order_is_known(self) -> None:
        if self._left_out:
            raise InputError(
                f"it goes by the columns' order, and {listed(self._left_out)} was left out of the "
                "features. Give it by column name, or name that in data.drop or data.keep."
            )

    def _columns_in_order(self, size: int) -> list[str]:
        """Return the names of the columns that a list of that size is for."""
        names = self._encoding.columns_of_list(size)
        if len(names) != size:
            raise InputError(
                f"it has {size} values, and the model takes {len(names)} columns. Give them by "
                f"name, like {json.dumps({names[0]: 1}, ensure_ascii=False)}."
            )
        return names

    def _places(self, column: Any) -> list[int]:
        """Return the features of a column, which is given by its name or its place."""
        name = str(column)
        numbered = self._encoding.numbered_features(name)
        if numbered is not None:
            return numbered
        if isinstance(column, str) and name in self._by_column:
            return self._by_column[name]
        if column in self._titles:
            return [self._titles.index(name)]
        if name in self._left_out:
            raise InputError(f"{quoted(name)} was left out of the features. Name it in data.keep.")
        if name.isdecimal() and int(name) < self.count:
            self._check_order_is_known()
            return self._places(self._titles[int(name)])
        raise InputError(
            f"there is no feature {quoted(name)}. {suggest(name, list(self._by_column))}"
        )
