"""A study with nothing left to infer, as the journal holds it."""

import hashlib
import json
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, SerializationInfo, model_serializer, model_validator

from coord.schema.clauses import Clause
from coord.schema.record import Config, Record, if_set
from coord.schema.spec import (
    Algorithm,
    BoosterName,
    Costs,
    Dimension,
    Direction,
    Format,
    Reading,
    Resources,
    Stop,
    Task,
)

# Dimensions that are for coord, and are not passed to a booster.
MODEL, ACTORS = "model", "actors"
HPBANDSTER_POOL = "hpbandster:"
JUDGING_ROWS = 1500  # A member of a blend is judged once its folds hold out this many.

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Units(Record):
    """What is taken off weights and labels, or divided out of them, before a booster sees them."""

    weight: float = 1  # The mean.
    centre: float = 0  # A typical label, if that is far from zero.
    spread: float = 1  # The labels' standard deviation, if that is very small or large.
    size: float = 1  # Likewise their mean, for an objective on a log scale.
    rate: float = if_set(1)  # On a log scale with a margin: the labels' sum over the exposures'.
    has_origins: bool = False  # The encoding counts some feature from an origin of its own.


class Parts(Record):
    """A large table's encoded rows, in many files. Its `DataPlan` names samples of the sets."""

    folder: Hash  # In the store's `data`. It is no part of a signature, which has `content`.
    content: Hash  # Of the list of the parts, with their checksums.
    sizes: dict[str, int]  # The rows of "train", "valid" and any "test".
    sampled: int  # The rows in train's sample.


class DataPlan(Record):
    """Each table is named by the hash of its encoded content."""

    encoding: str
    train: str
    valid: list[tuple[str, str]]  # The search goes by the first.
    test: str | None
    rows: int
    features: int
    categorical: list[int]
    classes: int
    folds: int = 0  # If so, the first validation set is the rows that they hold out.
    ordered: bool = False  # Each fold trains only on the folds before it.
    preprocessor: str | None = None  # The hash of what it was fitted on.
    # With a gap or a window: the run of train's rows that each fold, and last a refit, trains on.
    spans: list[tuple[int, int]] = if_set([])
    has_text: bool = if_set(False)
    units: Units | None = if_set(None)  # They follow from train, and are no part of a signature.
    parts: Parts | None = if_set(None)
    stored_values: int = if_set(0)  # Of train, if it is sparse.
    # What coord kept apart when it held rows out. A holdout's rows are then in that order.
    apart: Literal["times", "groups"] | None = if_set(None)

    @property
    def outputs(self) -> int:
        """The trees in a round."""
        return self.classes if self.classes > 2 else 1

    @property
    def size(self) -> int:
        """In proportion to the time of a round: about 3 ms for a million, on one core."""
        cells = self.stored_values + 500 * self.features if self.stored_values else 0
        cells = cells or self.rows * self.features
        return (cells + 12 * self.rows) * self.outputs * max(1, self.folds)

    @property
    def digests(self) -> dict[str, str]:
        test = {"test": self.test} if self.test else {}
        return {"train": self.train, **dict(self.valid), **test}

    @property
    def keys(self) -> list[str]:
        """All that it has in the store."""
        tables = (f"data/{digest}.parquet" for digest in self.digests.values())
        return [self.encoding_key, *tables, *filter(None, [self.preprocessor_key])]

    @property
    def preprocessor_key(self) -> str | None:
        return self.preprocessor and f"preprocessors/{self.preprocessor}.zip"

    @property
    def encoding_key(self) -> str:
        return f"data/{self.encoding}.json"


class BoosterPlan(Record):
    params: Config  # Fixed, under the booster's main names.
    names: dict[str, str]  # The booster's main name for each dimension that it takes.
    sets: dict[str, dict[str, str]] = {}  # Likewise for the keys in each choice of whole sets.


class Training(Record):
    data: DataPlan
    task: Task
    boosters: dict[BoosterName, BoosterPlan]
    # What coord chose for the metric and the table. `params` and a configuration overrule it.
    defaults: dict[BoosterName, Config] = if_set({})
    log_labels: bool = if_set(False)  # The boosters learn log(1 + label).
    relative_to: float = if_set(0)  # If set, they weigh a row by this number over |label|.

    @property
    def round_trees(self) -> int:
        return self.data.classes if self.task == "multiclass" else 1

    def choose(self, config: Config) -> tuple[BoosterName, Config]:
        """The booster that a configuration names, and the parameters to give it."""
        name = config.get(MODEL) or next(iter(self.boosters))
        booster = self.boosters[name]
        chosen = {}
        for key, value in config.items():
            if key in booster.names:
                chosen[booster.names[key]] = value
            elif key in booster.sets:
                names = booster.sets[key]
                chosen |= {names[own]: item for own, item in value.items() if own in names}
        return name, {**self.defaults.get(name, {}), **booster.params, **chosen}


class SearchPlan(Record):
    algorithm: Algorithm
    min_budget: int
    max_budget: int
    eta: float
    initial_trials: int | None
    seed: int
    points: int | None = None

    @property
    def budgets(self) -> list[int]:
        """The rungs' budgets, rising to max_budget.

        Counted by multiplication: HpBandSter's logarithm loses a rung for 1 to 243 with eta 3.
        """
        rungs = 1
        while self.min_budget * self.eta**rungs <= self.max_budget * (1 + 1e-9):
            rungs += 1
        return sorted({round(self.max_budget / self.eta**step) for step in range(rungs)})


class Command(Record):
    arguments: list[str]
    before: list[list[str]]
    metric: Reading


class Plan(Record):
    """All that decides a study's results, and so its signature. Each kind of study has a subclass.

    All kinds share one JSON object, in which the other kinds' keys have their `_ABSENT` values.
    """

    params: Config = {}
    metric: str
    direction: Direction
    space: dict[str, Dimension]
    forbid: list[Clause] = []
    search: SearchPlan
    start: list[Config] = []
    start_from: str | None = None  # The study that `start` was taken from.
    # The hash of each file of the user's code that it runs, by its path from the study's folder.
    code: dict[str, Hash] = if_set({})

    def __new__(cls, **keys: Any) -> Any:
        return super().__new__(_kind(keys) if cls is Plan and keys else cls)

    @model_validator(mode="wrap")
    @classmethod
    def _as_its_kind(cls, raw: Any, parse: Callable[[Any], "Plan"]) -> "Plan":
        return _kind(raw).model_validate(raw) if cls is Plan and type(raw) is dict else parse(raw)

    @model_serializer(mode="wrap")
    def _with_all_keys(self, dump: Callable[["Plan"], Config], info: SerializationInfo) -> Any:
        return dump(self) if info.exclude_defaults or info.include else _ABSENT | dump(self)

    if not TYPE_CHECKING:  # For programs that read these on any plan. coord's own code may not.

        def __getattr__(self, name: str) -> Any:
            return _ABSENT[name] if name in _ABSENT else super().__getattr__(name)

    def signature(self) -> str:
        # Without defaults, so that a key added in a later release leaves signatures as they are.
        # An earlier study stands for its configurations, which change if it goes on.
        left_out = {"portfolio", "start"} if self.start_from else {"portfolio"}
        data = {"units": True, "parts": {"folder"}}
        exclude: Any = dict.fromkeys(left_out, True) | {"training": {"data": data}}
        content = self.model_dump(mode="json", exclude=exclude, exclude_defaults=True)
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def runs_code(self) -> bool:
        """Whether a worker of coord's must run a user's code for it."""
        return isinstance(self, FunctionPlan | CommandPlan)

    def loss(self, value: float) -> float:
        """A value of the metric, turned so that lower is better."""
        return value if self.direction == "min" else -value


class TrainingPlan(Plan):
    training: Training
    portfolio: list[Config] = []  # Only a built-in space has one.
    paced: bool = False  # The space is scaled to the table, and the search sets its learning rates.
    ensemble: int = 1
    refit: bool = False
    costs: Costs | None = if_set(None)
    max_latency_ms: float | None = if_set(None)
    class_weights: list[float] = if_set([])  # What `params` makes a row of each class count for.

    @property
    def runs_code(self) -> bool:
        return ":" in self.metric

    @property
    def refits(self) -> bool:
        return self.refit

    @property
    def grows(self) -> bool:
        """Whether rows are its budget."""
        return self.training.data.parts is not None and self.search.algorithm == "auto"


class BlendPlan(TrainingPlan):
    """Each trial is a member, trained on one fold after another. With no folds, it has one job."""

    blend: Literal[True]
    # If set, members are also trained on all rows. Such a model counts as this many folds' models.
    refit_weight: int = if_set(0)

    @property
    def refits(self) -> bool:
        return self.refit or bool(self.refit_weight)

    def shares(self, folds: int, is_refitted: bool) -> list[float]:
        """Of a member's weight: for its refit if it has one, and for the folds that ship."""
        weights = [self.refit_weight or 1] * is_refitted
        weights += [] if is_refitted and not self.refit_weight else [1] * folds
        return [weight / sum(weights) for weight in weights]

    @property
    def folds(self) -> int:
        return max(1, self.training.data.folds)

    @property
    def first_rung(self) -> int:
        """The folds that every trial gets."""
        return min(self.folds, math.ceil(JUDGING_ROWS * self.folds / self.training.data.rows))


class FunctionPlan(Plan):
    function: str


class CommandPlan(Plan):
    command: Command


class HpBandSterPlan(Plan):
    hpbandster: Literal[True]


class TablePlan(Plan):
    """One job that goes over a large table on the pool. It reads its order from its folder."""

    table_job: Literal["encode", "predict"]
    folder: Hash  # In the store's `data`.

    @classmethod
    def of(cls, table_job: Literal["encode", "predict"], folder: str) -> "TablePlan":
        once = SearchPlan(
            algorithm="none", min_budget=1, max_budget=1, eta=3, initial_trials=None, seed=0
        )
        keys: Config = {"metric": "rows", "direction": "max", "space": {}, "search": once}
        return cls(table_job=table_job, folder=folder, **keys)


_KINDS: dict[str, type[Plan]] = {"blend": BlendPlan, "training": TrainingPlan}
_KINDS |= {"function": FunctionPlan, "command": CommandPlan, "hpbandster": HpBandSterPlan}
_KINDS |= {"table_job": TablePlan}
_ABSENT: Config = {"training": None, "function": None, "command": None, "hpbandster": False}
_ABSENT |= {"portfolio": [], "paced": False, "ensemble": 1, "refit": False}


def _kind(keys: Config) -> type[Plan]:
    for key in filter(keys.get, _KINDS):
        return _KINDS[key]
    raise ValueError(f"a plan has one of {', '.join(_KINDS)}")


class Snapshot(Record):
    """A commit's files, in the store."""

    commit: str = Field(pattern=r"^[0-9a-f]{40,64}$")
    digest: str = Field(pattern=r"^[0-9a-f]{64}$")  # Of the tar file.
    folder: str  # The study file's, within the repository.

    @property
    def is_commit(self) -> bool:
        """If not, it is the source of a metric that was given as a function."""
        return self.commit != self.digest

    @property
    def key(self) -> str:
        return f"code/{self.digest}.tar"


class Settings(Record):
    """What may change between one submit of a study and the next."""

    name: str | None = None
    comment: str | None = None
    stop: Stop = Field(default_factory=Stop)
    resources: Resources = Field(default_factory=Resources)
    max_parallel: int | None = None
    iterations: int | None = None
    sources: dict[str, Any] = {}  # The `data` section, with whole paths.
    code_folder: str | None = None  # Where a function's module is looked for first.
    test_rows: int = 0  # Set when an ensemble will have to score them.
    keep_scratch: bool = False
    run_id: str | None = None  # What HpBandSter's workers know the study by.
    snapshot: Snapshot | None = None  # If set, its code is run in place of `code_folder`'s.
    format: Format = Field(default_factory=Format)  # How train was written, for `predict`.

    @property
    def queue(self) -> str:
        """The pool. No worker of coord's can join that of HpBandSter's, whose name has a colon."""
        return HPBANDSTER_POOL + self.run_id if self.run_id else self.resources.queue

    @property
    def has_limit(self) -> bool:
        return bool(self.stop.seconds or self.stop.trials or self.stop.patience or self.iterations)

    def raises_a_limit(self, old: "Settings", plan: Plan) -> bool:
        if isinstance(plan, BlendPlan) and self.has_limit and not old.has_limit:
            return True  # It ended by itself, perhaps long before the new limit.

        def limits(settings: Settings) -> list[float]:
            stop = settings.stop
            target = None if stop.target is None else -plan.loss(stop.target)
            bounds = stop.seconds, stop.trials, stop.patience, settings.iterations, target
            return [float("inf") if bound is None else bound for bound in bounds]

        return any(new > was for new, was in zip(limits(self), limits(old), strict=True))
