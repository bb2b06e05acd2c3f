"""The algorithm `none`: the study's fixed parameters, once, at the full budget."""

from coord.schema import Plan, TrialJob
from coordinator.search.steps import Limits, Outcome, Search, Step


class Once(Search):
    has_baseline = False

    def __init__(self, plan: Plan) -> None:
        self._budget = plan.search.max_budget

    def propose(self, trial: int, limits: Limits) -> Step | None:
        if trial > 0:
            return None
        return Step(trial, self._budget, config={}, origin="user")

    def add(self, job: TrialJob) -> None:
        pass

    def report(self, outcome: Outcome) -> list[int]:
        return [outcome.job.trial]
