"""What each kind of job reports."""

from typing import Annotated, Literal

from pydantic import Field

from coord.schema.record import Config, Record, if_set

Scores = dict[str, dict[str, float]]  # By set, then by metric.

# Of two classes, a row is positive if its probability is above this number. Of several, each class
# has a positive number, and a row gets the class whose probability is the largest multiple of it.
Threshold = float | list[float]


class TrialResult(Record):
    """How a configuration scored on the held-out rows."""

    kind: Literal["trial"] = "trial"
    value: float  # The study's metric, on the first validation set.
    metrics: Scores = {}
    rounds: int = 0  # The rounds that were trained, with those that it resumed from.
    best_round: int = 0  # The round at which `value` was measured.
    converged: bool = False  # It stopped improving, so more budget would change nothing.
    cut: bool = False  # Time ended before the budget did.
    curve: list[tuple[int, float]] = []  # The metric at some of this job's rounds.
    starts: list[int] = []  # The rounds at which training resumed, each with a new seed.
    halves: list[float] = if_set([])  # The metric on each half of the validation set.

    model: str | None = None  # The checkpoint's key in the store, if anything can use it.
    is_trimmed: bool = if_set(False)  # The checkpoint has no rounds beyond the best.
    has_predictions: bool = if_set(False)  # They are stored beside the checkpoint.
    features: str | None = if_set(None)  # The key of the generated features that the model takes.
    bulk_row_seconds: float = if_set(0)  # What the model takes to predict a row of many.

    @property
    def keys(self) -> list[str]:
        """The files that it names in the store."""
        return [key for key in (self.model, self.features) if key]

    def without_curve(self) -> "TrialResult":
        return self.model_copy(update={"curve": []})


class RefitResult(Record):
    """A model of all rows. None are left to score it on."""

    kind: Literal["refit"] = "refit"
    model: str
    rounds: int
    features: str | None = None
    cut: bool = False  # Time ended before it had all its rounds.
    is_refused: bool = False  # It disagreed with the models that were scored.

    @property
    def keys(self) -> list[str]:
        """The files that it names in the store."""
        return [key for key in (self.model, self.features) if key]


class StoredModel(Record):
    """What one job trained: a booster's model, or one for each fold if it trained them together."""

    job: str
    key: str | None  # None if the search did not keep it.
    rounds: int  # The rounds that it predicts with.
    trained_rounds: int  # The rounds that its job trained.
    is_trimmed: bool = if_set(True)  # The file has no more than `rounds`.
    has_predictions: bool = if_set(True)
    fold: int | None = if_set(None)
    is_refit: bool = if_set(False)
    features: str | None = if_set(None)
    seed: int | None = if_set(None)  # If set, it was trained again in one go, with this seed.

    @property
    def keys(self) -> list[str]:
        """The files that it names in the store."""
        return [key for key in (self.key, self.features) if key]


class Part(Record):
    """A model that ships, with its share of its member's weight."""

    model: StoredModel
    share: float


class Member(Record):
    """A trial that has a weight in the study's model."""

    trial: int
    job: str  # The first of its jobs that were scored.
    weight: float
    value: float  # Its own score, on the rows that it has predicted.
    scored_jobs: int  # The folds that it was weighed on, or 1 if one job scored every row.
    parts: list[Part]  # A refit comes first.
    is_refit_refused: bool = if_set(False)

    @property
    def is_refitted(self) -> bool:
        return self.parts[0].model.is_refit


class Calibration(Record):
    """The model's margin is its members' mean, moved `scale` times as far from `centre`."""

    scale: float = 1
    centre: list[float] = [0]


class Expected(Record):
    """The metric to expect on new rows, corrected for the choices that were made by it."""

    value: float
    low: float  # The ends of a 90% interval for the score on `rows` new rows.
    high: float
    constant: float | None = None  # What to expect of predicting the same for every row.
    untuned: float | None = None
    rows: int = if_set(0)  # With 0, the interval is for the score on endless rows.
    error: float = if_set(0)  # The standard error of `value` itself.


class Diagnostics(Record):
    """How the model errs on held-out rows. Each list has a tuple for each point of a chart."""

    calibration: list[tuple[float, float, float]] = []  # The probability, the share, the rows.
    precision_recall: list[tuple[float, float, float]] = []  # The threshold comes first.
    residuals: list[tuple[float, ...]] = []  # The prediction; the error's 10th, 50th, 90th centile.


class Option(Record):
    """A smaller model that could ship."""

    models: dict[int, int]  # How many, by trial. A student has none.
    ms: float  # About, to predict one row alone.
    microseconds: float = 0  # About, for each row of many on one core.
    value: float  # What to expect of the study's metric.


class Student(Record):
    """One small model that has learnt the members' predictions, and ships in their place."""

    model: StoredModel
    params: Config


class ModelResult(Record):
    """The study's model: a weighted list of members, and how good it is."""

    kind: Literal["model"] = "model"
    members: Annotated[list[Member], Field(min_length=1)]  # The heaviest comes first.
    calibration: Calibration = Field(default_factory=Calibration)
    threshold: Threshold | None = None
    value: float  # The study's metric, on the first validation set.
    metrics: Scores = {}
    untuned: float | None = None  # The untuned booster's `value`, where it has other folds.
    folds: list[float | None] = []  # Each fold's part in `expected`.
    luck: float = if_set(0)  # By how much the drawn trials may flatter those folds' loss.
    expected: Expected | None = None
    retrained: list[StoredModel] = if_set([])  # They take the place of lost models.

    # Only the final job adds these.
    intervals: str | None = if_set(None)  # Their key.
    profile: str | None = if_set(None)  # The key of how train's columns are spread.
    diagnostics: Diagnostics | None = if_set(None)
    front: list[Option] = if_set([])  # The fastest first, and the whole blend last.
    choice: Option | None = if_set(None)  # The one that ships, unless that is the whole blend.
    student: Student | None = if_set(None)
    latency_ms: float | None = if_set(None)  # As it was timed, under final.max_latency_ms.

    @property
    def models(self) -> list[StoredModel]:
        """The members' models. They ship, unless there is a student."""
        return [part.model for member in self.members for part in member.parts]

    @property
    def keys(self) -> list[str]:
        """The files that it names in the store."""
        keys = [key for model in self.models + self.retrained for key in model.keys]
        if self.student:
            keys += self.student.model.keys
        return keys + [key for key in (self.intervals, self.profile) if key]


Result = Annotated[TrialResult | RefitResult | ModelResult, Field(discriminator="kind")]
