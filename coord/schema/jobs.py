"""The kinds of job. `results` has what each reports."""

from typing import Annotated, Literal

from pydantic import Field

from coord.schema.record import Config, Record, if_set
from coord.schema.results import StoredModel, TrialResult

# Starts the id of each job of the final stage, which runs after the search has stopped.
# journal.lua knows it too.
FINAL = "final-"

Origin = Literal["portfolio", "random", "model", "user"]


class Parent(Record):
    """The job that another one continues."""

    budget: int
    result: TrialResult


class ScoredJob(Record):
    """Run one configuration, and score it. It reports a `TrialResult`."""

    id: str
    config: Config = {}
    budget: int
    fold: int | None = if_set(None)  # With None, it trains any folds together.
    rows: int = if_set(0)  # Of train, where it gets only so many.
    parent: Parent | None = None
    keep_threshold: float | None = None  # Its model can be of use only below this loss.
    pruning_threshold: float | None = None  # It stops once this loss is out of reach.

    @property
    def keys(self) -> list[str]:
        """The files that it names in the store."""
        return self.parent.result.keys if self.parent else []


class TrialJob(ScoredJob):
    kind: Literal["search"] = "search"
    trial: int
    origin: Origin = "portfolio"
    bracket: int = 0
    rung: int = 0


class BaselineJob(ScoredJob):
    """Score the booster's defaults, where they are no trial of the search."""

    kind: Literal["baseline"] = "baseline"
    trial: None = None


class RefitJob(Record):
    """Train a trial again on all rows. It reports a `RefitResult`."""

    kind: Literal["refit"] = "refit"
    id: str
    trial: int
    config: Config = {}
    budget: int  # Its rounds.
    rows: int = if_set(0)
    scored: list[StoredModel] = []  # The models that it must agree with.

    @property
    def keys(self) -> list[str]:
        """The files that it names in the store."""
        return [key for model in self.scored for key in model.keys]


class Candidate(Record):
    """A trial that may become a member."""

    trial: int
    config: Config = {}
    rows: int = if_set(0)
    scored: list[StoredModel]  # They predict the first held-out rows, in order.
    refit: StoredModel | None = if_set(None)
    refit_config: Config = if_set({})  # With a lower learning rate, if it has one.
    is_refit_refused: bool = if_set(False)
    is_spare: bool = if_set(False)  # If its files are lost, it is not worth training again.
    is_drawn: bool = if_set(False)  # It was drawn near members that the held-out rows had chosen.

    @property
    def models(self) -> list[StoredModel]:
        return [*self.scored, self.refit] if self.refit else self.scored

    @property
    def rounds(self) -> int:
        """The mean of its scored models' rounds."""
        return round(sum(model.rounds for model in self.scored) / len(self.scored))


class SelectionJob(Record):
    """Choose the members and their weights. It reports a `ModelResult`.

    The final one also scores the other sets, and fits the intervals.
    """

    kind: Literal["selection", "final"]
    id: str
    trial: None = None
    candidates: list[Candidate]
    untuned: Candidate | None = None
    optimism: float = 0  # By how much choosing among all trials has lowered the best loss.
    extra_members: int = if_set(0)  # That the model may have, beyond the plan's most.

    @property
    def is_final(self) -> bool:
        return self.kind == "final"

    @property
    def keys(self) -> list[str]:
        """The files that it names in the store."""
        named = [*self.candidates, self.untuned] if self.untuned else self.candidates
        return [key for candidate in named for model in candidate.models for key in model.keys]


Job = Annotated[TrialJob | BaselineJob | RefitJob | SelectionJob, Field(discriminator="kind")]


def is_of_final_stage(job_id: str) -> bool:
    return job_id.startswith(FINAL)
