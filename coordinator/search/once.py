"""The algorithm `none`: the study's fixed parameters, once, at the full budget."""

from coord.schema import Plan, TrialJob
from coordinator.search.steps import Effort, Limits, Search, Step


class Once(Search):
    has_baseline = False

    def __init__(self, plan: Plan) -> None:
        self._budget = plan.search.max_budget

    def propose(self, trial: int, limits: Limits) -> Step | None:
        return None if trial else Step(0, self._budget, 0, 0, {}, "user")

    def add(self, job: TrialJob) -> None:
        pass

    def report(
        self, job: TrialJob, loss: float | None, converged: bool, effort: Effort
    ) -> list[int]:
        return [0]
