"""What every kind of study resolves alike: its algorithm, its budgets and where it starts."""

from typing import Any

from coord.base import limits
from coord.errors import InputError, located, quoted
from coord.schema import Config, Dimensions, Spec, StudyFile, space_rules
from coord.schema.plan import SearchPlan

TAKEN_FROM_EARLIER = 5
TRIES = 5000  # Draws that may all be forbidden before a space counts as empty.


def search(spec: Spec, default_budget: int) -> SearchPlan:
    search = spec.search
    high = search.max_budget or max(default_budget, search.min_budget or 1)
    low = search.min_budget or max(1, int(high / search.eta**3))
    if low > high:
        raise InputError(f"search.min_budget: {low} is above max_budget, {high}. Lower it.")
    if high / low > limits.BUDGET_RATIO:
        raise InputError(
            f"search.min_budget: max_budget is over {limits.BUDGET_RATIO:,} times {low}. Raise it."
        )
    if search.points and search.algorithm != "grid":
        raise InputError('search.points: only the algorithm "grid" has points. Remove it.')
    others = search.model_dump(include={"algorithm", "eta", "initial_trials", "seed", "points"})
    return SearchPlan(min_budget=low, max_budget=high, **others)


def space(study: StudyFile, dimensions: Dimensions) -> dict[str, Any]:
    """The plan's `space` and `forbid`."""
    search = study.spec.search
    if search.algorithm == "none":
        if search.start:
            raise InputError('search.start: the algorithm "none" runs only params. Remove it.')
        return {"space": {}, "forbid": []}
    space_rules.check(dimensions, search.forbid)
    dimensions, forbid = space_rules.without(dimensions, search.forbid, search.ignore)
    if not dimensions:
        raise InputError(
            "space: there is nothing to search. Give it at least one dimension, or set "
            'search.algorithm to "none".'
        )
    if forbid:  # These imports are slow, and few studies need them.
        import numpy as np

        from coord.sampling.space import Space

        drawn = Space(dimensions, forbid)
        vectors = drawn.sample(np.random.default_rng(0), TRIES)
        if not any(map(drawn.allows, map(drawn.config, vectors))):
            raise InputError(f"search.forbid: it forbids all of {TRIES:,} draws. Forbid less.")
    return {"space": dimensions, "forbid": forbid}


def start(study: StudyFile, searched: dict[str, Any], fill: Config) -> dict[str, Any]:
    """The plan's `start` and `start_from`, given what `space` returned."""
    wanted, dimensions, forbid = study.spec.search.start, searched["space"], searched["forbid"]
    configs: list[Config] = []
    if not isinstance(wanted, str):
        for place, values in enumerate(wanted, 1):
            with located(f"search.start: configuration {place}"):
                config = space_rules.completed(values, dimensions, forbid, fill)
                if config in configs:
                    raise InputError("it repeats an earlier one. Remove it.")
                configs.append(config)
        return {"start": configs}
    with located("search.start"):
        problem = "it has no finished trial"
        for values in study.starts[wanted]:
            try:
                if not (shared := {k: v for k, v in values.items() if k in dimensions}):
                    raise InputError("its trials have none of this space's dimensions")
                config = space_rules.completed(shared, dimensions, forbid, fill)
                configs += [] if config in configs else [config]
            except InputError as error:
                problem = str(error).partition(". ")[0]
            if len(configs) == TAKEN_FROM_EARLIER:
                break
        if not configs:
            raise InputError(f"{quoted(wanted)} gives none: {problem}. Name another study.")
    return {"start": configs, "start_from": wanted}
