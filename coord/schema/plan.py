"""A study with nothing left to infer, as the journal holds it."""

import hashlib
import json
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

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
    Speed,
    Stop,
    Task,
)

# Dimensions that are for coord, and are not passed to a booster.
MODEL, ACTORS = "model", "actors"
HPBANDSTER_POOL = "hpbandster:"
JUDGING_ROWS = 1500  # A trial is judged once its folds hold out this many.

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
        if self.stored_values:
            cells = self.stored_values + 500 * self.features
        else:
            cells = self.rows * self.features
        return (cells + 12 * self.rows) * self.outputs * max(1, self.folds)

    @property
    def sample_rows(self) -> int:
        """The rows of train that are stored in one file, and fit in any worker's memory."""
        return self.parts.sampled if self.parts else self.rows

    @property
    def digests(self) -> dict[str, str]:
        test = {"test": self.test} if self.test else {}
        return {"train": self.train, **dict(self.valid), **test}

    @property
    def other_sets(self) -> dict[str, str]:
        """The hashes of the sets that are only scored, by name. No choice goes by them."""
        sets = dict(self.valid[1:])
        if self.test:
            sets["test"] = self.test
        return sets

    @property
    def keys(self) -> list[str]:
        """All that it has in the store."""
        keys = [self.encoding_key]
        keys += [f"data/{digest}.parquet" for digest in self.digests.values()]
        if self.preprocessor_key:
            keys.append(self.preprocessor_key)
        return keys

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
    # Those of `boosters` that are tried only if the workers have their library.
    optional: list[BoosterName] = if_set([])

    @property
    def round_trees(self) -> int:
        return self.data.classes if self.task == "multiclass" else 1

    def is_optional(self, config: Config) -> bool:
        """Say whether a configuration names one of the optional kinds."""
        return config.get(MODEL) in self.optional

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
                chosen |= {names[name]: item for name, item in value.items() if name in names}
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
    """All that decides a study's results, and so its signature. Each kind has a subclass."""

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

    @model_validator(mode="wrap")
    @classmethod
    def _as_its_kind(cls, raw: Any, parse: Callable[[Any], "Plan"]) -> "Plan":
        if cls is Plan and isinstance(raw, dict):
            return _kind(raw).model_validate(raw)
        return parse(raw)

    def signature(self) -> str:
        # What follows from the other keys is left out. So are the defaults, so that a key that is
        # added in a later release leaves signatures as they are.
        left_out: Any = {"portfolio": True, "promotion": True, "members": True}
        left_out["training"] = {"data": {"units": True, "parts": {"folder"}}}
        if self.start_from:  # That study stands for its configurations, which change if it goes on.
            left_out["start"] = True
        content = self.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def runs_code(self) -> bool:
        """Whether a worker of coord's must run a user's code for it."""
        return isinstance(self, FunctionPlan | CommandPlan)

    def loss(self, value: float) -> float:
        """Return a value of the metric, turned so that lower is better."""
        return value if self.direction == "min" else -value


# What a promising trial gets more of: rounds, a lower learning rate, rows or folds.
Promotion = Literal["rounds", "rate", "rows", "folds"]


class MemberRules(Record):
    """How a study's model is put together from its trials. The defaults ship the best one."""

    most: int = 1  # Members.
    # This many of the best trials stay candidates. With None, all do until a selection during the
    # search has no use for them.
    shortlist: int | None = 1
    # The weights are the mean of selections on random halves of the held-out rows, which overfits
    # less. This is the most pairs of halves. With 0, they come from one selection on all rows.
    halvings: int = 0
    is_calibrated: bool = False  # Classes are averaged as margins, which may then be scaled.
    refit_rounds: float = 1  # A refit gets this many times the best rounds.
    # Where the labels may drift, the best round comes before the latest rows are learnt. A refit
    # then gets at least this share of the rounds that were trained.
    drift_rounds: float = 0
    is_packed: bool = False  # The folder has its files in gzip, and no script that trains them.


class TrainingPlan(Plan):
    training: Training
    portfolio: list[Config] = []  # Only a built-in space has one.
    paced: bool = False  # The space is scaled to the table, and the search sets its learning rates.
    refit: bool = False  # Each member ships only as a model of all rows.
    # If set, such a model ships beside a member's folds if there is time, and counts as this many.
    refit_weight: int = if_set(0)
    costs: Costs | None = if_set(None)
    speed: Speed = if_set("best")
    max_latency_ms: float | None = if_set(None)
    class_weights: list[float] = if_set([])  # What `params` makes a row of each class count for.
    # What the study said under final.ensemble. Planning turns these two into the two after them,
    # and no other code reads them.
    blend: bool = False
    ensemble: int = 1
    promotion: Promotion = "rounds"
    members: MemberRules = Field(default_factory=MemberRules)

    @property
    def runs_code(self) -> bool:
        return ":" in self.metric

    @property
    def needed_boosters(self) -> set[BoosterName]:
        """The kinds that a worker must have. An optional one is, if the study starts from it."""
        training = self.training
        started_from = {training.choose(config)[0] for config in self.start}
        return (training.boosters.keys() - training.optional) | started_from

    @property
    def refits(self) -> bool:
        return self.refit or bool(self.refit_weight)

    @property
    def folds(self) -> int:
        """The parts of the held-out rows. A holdout is one."""
        return max(1, self.training.data.folds)

    @property
    def first_rung(self) -> int:
        """The folds that every trial gets, where each is a job."""
        return min(self.folds, math.ceil(JUDGING_ROWS * self.folds / self.training.data.rows))

    @property
    def job_size(self) -> int:
        """The `DataPlan.size` of what one job trains on."""
        size = self.training.data.size
        return size // self.folds if self.promotion == "folds" else size

    def final_keys(self) -> Config:
        """Return the `final` section of a study file that gives this plan."""
        keys: Config = {"ensemble": "auto" if self.blend else self.ensemble}
        if not self.refit_weight:  # That is what leaving the key out gives.
            keys["refit"] = self.refit
        if self.blend:
            keys["speed"] = self.speed
        return keys | self.model_dump(include={"costs", "max_latency_ms"})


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
        return cls(
            table_job=table_job,
            folder=folder,
            metric="rows",
            direction="max",
            space={},
            search=once,
        )


# Each kind of plan, by the key that only it has.
_KINDS: dict[str, type[Plan]] = {
    "training": TrainingPlan,
    "function": FunctionPlan,
    "command": CommandPlan,
    "hpbandster": HpBandSterPlan,
    "table_job": TablePlan,
}


def _kind(raw: Config) -> type[Plan]:
    for key, kind in _KINDS.items():
        if raw.get(key):
            return kind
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
    test_rows: int = 0  # Set if time must be kept for the final job to predict them.
    keep_scratch: bool = False
    run_id: str | None = None  # What HpBandSter's workers know the study by.
    snapshot: Snapshot | None = None  # If set, its code is run in place of `code_folder`'s.
    format: Format = Field(default_factory=Format)  # How train was written, for `predict`.
    user: str | None = if_set(None)  # Who submitted it.

    @property
    def owner(self) -> str:
        return self.resources.owner or self.user or "unknown"

    @property
    def home_pools(self) -> list[str]:
        """The pools that it waits for, and that should grow for it."""
        if self.run_id:  # No worker of coord's can join this one, whose name has a colon.
            return [HPBANDSTER_POOL + self.run_id]
        return self.resources.pools or ["gpu" if self.resources.gpus else "cpu"]

    def may_use(self, pool: str, reserved_for: list[str] | None = None) -> bool:
        """Say whether its jobs may run there. A reserved pool must be named, by its owners."""
        if reserved_for and self.owner not in reserved_for:
            return False
        if self.run_id or self.resources.pools:
            return pool in self.home_pools
        return reserved_for is None and not pool.startswith(HPBANDSTER_POOL)

    @property
    def has_limit(self) -> bool:
        return bool(self.stop.seconds or self.stop.trials or self.stop.patience or self.iterations)

    def raises_a_limit(self, old: "Settings", plan: Plan) -> bool:
        has_fixed_trials = plan.search.algorithm in ("none", "grid")
        if self.has_limit and not old.has_limit and not has_fixed_trials:
            return True  # It ended by itself, perhaps long before the new limit.
        pairs = zip(self._limits(plan), old._limits(plan), strict=True)
        return any(new > was for new, was in pairs)

    def _limits(self, plan: Plan) -> list[float]:
        """Return each limit as a number that is higher if it lets the study run longer."""
        stop = self.stop
        target = None if stop.target is None else -plan.loss(stop.target)
        limits = stop.seconds, stop.trials, stop.patience, self.iterations, target
        return [math.inf if limit is None else limit for limit in limits]
