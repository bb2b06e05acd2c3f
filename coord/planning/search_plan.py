"""What every kind of study resolves alike: its algorithm, its budgets and where it starts."""

from dataclasses import dataclass

from coord.base import limits
from coord.errors import InputError, located, quoted
from coord.schema import Config, Dimensions, Spec, StudyFile, space_rules
from coord.schema.clauses import Clause
from coord.schema.plan import SearchPlan

DEFAULT_PROMOTIONS = 3  # From the lowest rung to the highest.
TAKEN_FROM_EARLIER = 5
TRIES = 5000  # Draws that may all be forbidden before a space counts as empty.


@dataclass(frozen=True)
class Searched:
    """The configurations that a study may try."""

    space: Dimensions
    forbid: list[Clause]

    def completed(self, values: Config, fill: Config) -> Config:
        """Return the configuration with those values. Raise InputError if it may not be tried."""
        return space_rules.completed(values, self.space, self.forbid, fill)


@dataclass(frozen=True)
class Start:
    """The configurations that a study tries first."""

    configs: list[Config]
    earlier_study: str | None = None  # The one that they were taken from.


def search(spec: Spec, default_budget: int) -> SearchPlan:
    """Return the study's algorithm, with both its budgets."""
    given = spec.search
    high = given.max_budget or max(default_budget, given.min_budget or 1)
    low = given.min_budget or max(1, int(high / given.eta**DEFAULT_PROMOTIONS))
    if low > high:
        raise InputError(f"search.min_budget: {low} is above max_budget, {high}. Lower it.")
    if high / low > limits.BUDGET_RATIO:
        raise InputError(
            f"search.min_budget: max_budget is over {limits.BUDGET_RATIO:,} times {low}. Raise it."
        )
    if given.points and given.algorithm != "grid":
        raise InputError('search.points: only the algorithm "grid" has points. Remove it.')
    return SearchPlan(
        algorithm=given.algorithm,
        min_budget=low,
        max_budget=high,
        eta=given.eta,
        initial_trials=given.initial_trials,
        seed=given.seed,
        points=given.points,
    )


def space(study: StudyFile, dimensions: Dimensions) -> Searched:
    """Check a space, and return it without the dimensions that the study ignores."""
    given = study.spec.search
    if given.algorithm == "none":
        if given.start:
            raise InputError('search.start: the algorithm "none" runs only params. Remove it.')
        return Searched(space={}, forbid=[])
    space_rules.check(dimensions, given.forbid)
    dimensions, forbid = space_rules.without(dimensions, given.forbid, given.ignore)
    if not dimensions:
        raise InputError(
            "space: there is nothing to search. Give it at least one dimension, or set "
            'search.algorithm to "none".'
        )
    if forbid:
        _check_some_are_allowed(dimensions, forbid)
    return Searched(space=dimensions, forbid=forbid)


def _check_some_are_allowed(dimensions: Dimensions, forbid: list[Clause]) -> None:
    # These imports are slow, and few studies need them.
    import numpy as np

    from coord.sampling.space import Space

    sampled = Space(dimensions, forbid)
    vectors = sampled.sample(np.random.default_rng(0), TRIES)
    if not any(sampled.allows(sampled.config(vector)) for vector in vectors):
        raise InputError(f"search.forbid: it forbids all of {TRIES:,} draws. Forbid less.")


def start(study: StudyFile, searched: Searched, fill: Config) -> Start:
    """Return the configurations to try first. `fill` has values for dimensions that they lack."""
    wanted = study.spec.search.start
    if not isinstance(wanted, str):
        return Start(_listed(wanted, searched, fill))
    with located("search.start"):
        configs = _from_earlier(wanted, study.starts[wanted], searched, fill)
    return Start(configs, earlier_study=wanted)


def _listed(wanted: list[Config], searched: Searched, fill: Config) -> list[Config]:
    configs: list[Config] = []
    for number, values in enumerate(wanted, 1):
        with located(f"search.start: configuration {number}"):
            config = searched.completed(values, fill)
            if config in configs:
                raise InputError("it repeats an earlier one. Remove it.")
        configs.append(config)
    return configs


def _from_earlier(name: str, best: list[Config], searched: Searched, fill: Config) -> list[Config]:
    """Return the first few of an earlier study's best configurations that fit this space."""
    configs: list[Config] = []
    problem = "it has no finished trial"
    for values in best:
        shared = {key: value for key, value in values.items() if key in searched.space}
        if not shared:
            problem = "its trials have none of this space's dimensions"
            continue
        try:
            config = searched.completed(shared, fill)
        except InputError as error:
            problem = str(error).partition(". ")[0]
            continue
        if config not in configs:
            configs.append(config)
        if len(configs) == TAKEN_FROM_EARLIER:
            break
    if not configs:
        raise InputError(f"{quoted(name)} gives none: {problem}. Name another study.")
    return configs
