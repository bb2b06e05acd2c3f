"""One dimension of a search space: how it is written, and which values it has."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from coord.schema import clauses
from coord.schema.record import Config
from coord.schema.section import CheckedClause, Positive, Section

ROUNDING = 1e-9  # A range that is this short of a whole number of steps still has the last one.
MOST_STEPS = 1e15
MOST_EXTREMES = 50  # Of a long choice.


class Dimension(Section):
    type: Literal["float", "int", "choice", "ordinal"]
    low: float | None = None
    high: float | None = None
    log: bool = False
    step: Positive | None = None
    values: list[Any] | None = None
    weights: list[Annotated[float, Field(ge=0)]] | None = None
    when: CheckedClause = {}
    when_any: list[CheckedClause] | None = None  # With none in it, it is never active.

    @model_validator(mode="before")
    @classmethod
    def _constant_is_a_choice(cls, raw: Any) -> Any:
        if not isinstance(raw, dict) or raw.get("type") != "constant":
            return raw
        if "value" not in raw:
            raise ValueError('a constant takes a "value". Add one.')
        rest = {key: item for key, item in raw.items() if key != "value"}
        return rest | {"type": "choice", "values": [raw["value"]]}

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_weights()
        if self.type in ("choice", "ordinal"):
            self._check_values()
        else:
            self._check_range()
        return self

    def _check_weights(self) -> None:
        if self.weights is None:
            return
        has_one_each = self.type == "choice" and len(self.weights) == len(self.values or ())
        if not has_one_each or not any(self.weights):
            raise ValueError('give "weights" a number for each value of a choice, not all 0.')

    def _check_values(self) -> None:
        has_range = self.low is not None or self.high is not None or self.log or self.step
        if not self.values or has_range:
            raise ValueError('a choice takes a non-empty "values", and no range. Fix its keys.')
        if len({repr(value) for value in self.values}) < len(self.values):
            raise ValueError('"values" holds a value twice. Remove one.')

    def _check_range(self) -> None:
        if self.low is None or self.high is None or self.values is not None:
            raise ValueError(f'type {self.type} takes "low" and "high", not "values". Set both.')
        if self.low >= self.high:
            raise ValueError(f"low is {self.low:g} and high is {self.high:g}. Set low below high.")
        if self.log and self.low <= 0:
            raise ValueError(f'a log scale cannot start at {self.low:g}. Set "low" above 0.')
        has_fractions = any(number % 1 for number in (self.low, self.high, self.step or 0))
        if self.type == "int" and has_fractions:
            raise ValueError('an int needs whole bounds. Round them, or use type "float".')
        if self.step:
            steps = (self.high - self.low) / self.step * (1 + ROUNDING)
            if not 1 <= steps < MOST_STEPS:
                raise ValueError(f'a step of {self.step:g} does not fit the range. Change "step".')

    @property
    def parents(self) -> list[str]:
        """The dimensions that its conditions name."""
        conditions = self.when, *(self.when_any or ())
        return [name for clause in conditions for name in clauses.names(clause)]

    def is_active(self, config: Config) -> bool:
        """Return whether its conditions hold for those values of its parents."""
        if self.when_any is not None and not clauses.any_holds(self.when_any, config):
            return False
        return clauses.holds(self.when, config)

    @property
    def size(self) -> int | None:
        """How many values it has. None for a range with no steps."""
        if self.values:
            return len(self.values)
        if self.type == "float" and not self.step:
            return None
        low, high = self._range
        return int((high - low) / (self.step or 1) + ROUNDING) + 1

    @property
    def is_sets(self) -> bool:
        """Whether each of its values is a set of parameters."""
        return bool(self.values and all(isinstance(value, dict) for value in self.values))

    @property
    def middle(self) -> Any:
        """Its typical value: the middle of a range or an ordinal, or a choice's first."""
        if self.values:
            place = len(self.values) // 2 if self.type == "ordinal" else 0
            return self.values[place]
        low, high = self._range
        return self.nearest((low * high) ** 0.5 if self.log else (low + high) / 2)

    @property
    def extremes(self) -> list[Any]:
        """The values that are worth checking: the two ends of a range, or a choice's values."""
        if self.values:
            return self.values[:MOST_EXTREMES]
        return [self.nearest(end) for end in self._range]

    @property
    def _range(self) -> tuple[float, float]:
        assert self.low is not None and self.high is not None
        return self.low, self.high

    def nearest(self, number: float) -> Any:
        """Return the value of a range that is nearest to `number`."""
        low, high = self._range
        number = min(high, max(low, number))
        if self.step and self.size:
            place = min(self.size - 1, round((number - low) / self.step))
            # In decimal, so that three steps of 0.1 make 0.3.
            number = float(Decimal(repr(low)) + place * Decimal(repr(self.step)))
        return round(number) if self.type == "int" else float(number)

    def at_step(self, place: int) -> Any:
        """Return the value of a range that is that many steps above its low end."""
        low, _ = self._range
        return self.nearest(low + place * (self.step or 1))

    def place(self, value: Any) -> int:
        """Return where `value` is in `values`. To Python True is 1, and a choice may have both."""
        values = self.values or []
        for place, candidate in enumerate(values):
            if type(candidate) is type(value) and candidate == value:
                return place
        return values.index(value)

    def allows(self, value: Any) -> bool:
        if self.values:
            return value in self.values
        return clauses.is_number(value) and self.nearest(value) == value

    def typed(self, value: Any) -> Any:
        """Return an allowed value as a draw would give it."""
        return self.values[self.place(value)] if self.values else self.nearest(value)
