"""A study as its author wrote it. docs/study-file.md describes every key."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from coord.record import Record

Task = Literal["binary", "multiclass", "regression"]
Direction = Literal["min", "max"]
BoosterName = Literal["lightgbm", "xgboost"]
Algorithm = Literal["auto", "bohb", "hyperband", "random"]

Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Positive = Annotated[float, Field(gt=0)]
Text = Annotated[str, Field(min_length=1)]

# No ":" or ".", so a pool cannot name any Redis key but its own queue.
POOL_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"

_AS_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_AS_NAMED = BeforeValidator(lambda value: {"valid": value} if isinstance(value, str) else value)


class Section(Record):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Data(Section):
    train: Text
    label: Text | None = None
    valid: Annotated[dict[Text, Text], _AS_NAMED] = {}
    test: Text | None = None
    drop: Annotated[list[str], _AS_LIST] = []
    categorical: Annotated[list[str], _AS_LIST] = []


class Dimension(Section):
    type: Literal["float", "int", "choice"]
    low: float | None = None
    high: float | None = None
    log: bool = False
    values: list[Any] | None = None
    when: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.type == "choice":
            if not self.values or self.low is not None or self.high is not None or self.log:
                raise ValueError('a choice takes a non-empty "values", and no range. Fix its keys.')
            if len({repr(value) for value in self.values}) < len(self.values):
                raise ValueError('"values" holds a value twice. Remove one.')
        elif self.low is None or self.high is None or self.values is not None:
            raise ValueError(f'type {self.type} takes "low" and "high", not "values". Set both.')
        elif self.low >= self.high:
            raise ValueError(f"low is {self.low:g} and high is {self.high:g}. Set low below high.")
        elif self.log and self.low <= 0:
            raise ValueError(f'a log scale cannot start at {self.low:g}. Set "low" above 0.')
        elif self.type == "int" and (self.low % 1 or self.high % 1):
            raise ValueError('an int needs whole bounds. Round them, or use type "float".')
        return self


class Search(Section):
    algorithm: Algorithm = "auto"
    min_budget: Count | None = None
    max_budget: Count | None = None
    eta: Annotated[float, Field(ge=1.5, le=100)] = 3
    iterations: Count | None = None
    initial_trials: Count | None = None
    max_parallel: Count | None = None
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)] = 0


class Stop(Section):
    seconds: Positive | None = None
    trials: Count | None = None
    target: float | None = None
    patience: Count | None = None
    job_seconds: Positive | None = None
    on_error: Any = "continue"

    @model_validator(mode="after")
    def _on_error_is_a_word_or_a_count(self) -> Self:
        is_count = type(self.on_error) is int and self.on_error >= 1
        if not is_count and self.on_error not in ("continue", "stop"):
            raise ValueError('set on_error to "continue", "stop" or a count of 1 or more.')
        return self


class Resources(Section):
    pool: Annotated[str, Field(pattern=POOL_PATTERN)] | None = None
    actors: Count = 1
    cpus: Count | None = None
    gpus: Annotated[float, Field(ge=0)] = 0
    custom: dict[Text, Positive] = {}
    placement: Literal["spread", "pack", "strict_spread", "strict_pack"] = "spread"

    @property
    def queue(self) -> str:
        return self.pool or ("gpu" if self.gpus else "cpu")


class Final(Section):
    ensemble: Annotated[int, Field(ge=1, le=100)] = 1


class Trial(Section):
    function: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]


class Spec(Section):
    name: str | None = None
    comment: str | None = None
    data: Data | None = None
    trial: Trial | None = None
    model: Annotated[list[BoosterName], _AS_LIST, Field(min_length=1)] = ["lightgbm"]
    task: Task | None = None
    metric: Text | None = None
    direction: Direction | None = None
    params: dict[str, Any] = {}
    space: dict[Text, Dimension] | None = None
    search: Search = Field(default_factory=Search)
    stop: Stop = Field(default_factory=Stop)
    resources: Resources = Field(default_factory=Resources)
    final: Final = Field(default_factory=Final)
