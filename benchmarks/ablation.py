"""Take one part out of `auto` at a time, and see what the same search time then gives.

Studies run as rehearsals. Variants share the jobs that they have in common, and so their luck.
"""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import rehearsal, tables
from benchmarks.race.report import markdown
from coord.base import environment
from coord.planning import booster_plan, spaces
from coord.planning.resolve import Resolved
from coord.schema.plan import Plan
from coordinator.search.auto.neighbours import Neighbours
from coordinator.search.steps import Step


@dataclass(frozen=True)
class Variant:
    caption: str
    patches: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    plan: Callable[[Resolved], Plan | None] = lambda resolved: resolved.plan


def _middle_only(resolved: Resolved) -> Plan:
    middle = spaces.placed("lightgbm", {}, ["lightgbm"], resolved.plan.space)
    return resolved.plan.model_copy(update={"portfolio": [middle, {}]})


def _plain(resolved: Resolved) -> Plan:
    training = resolved.plan.training
    fixed = {name: booster.params for name, booster in training.boosters.items()}
    plain = spaces.built_in(fixed, training.data)
    spec = resolved.study.spec.model_copy(update={"space": plain})
    return booster_plan.plan(replace(resolved.study, spec=spec), resolved.dataset)


def _blind_to_cost(*arguments: Any, draw: Any = Neighbours.draw, **options: Any) -> Any:
    return draw(*arguments, **options | {"cost_exponent": 0, "most_cost": np.inf})


def _without_pruning(*arguments: Any) -> Step:
    return Step(*arguments[:6])


PACED = "coordinator.search.auto.paced"
VARIANTS = {
    "auto": Variant("`auto`"),
    "rounds": Variant("rungs of rounds, on the plain space", plan=_plain),
    "portfolio": Variant("no learned portfolio", plan=_middle_only),
    "slower": Variant("no slower fits", {f"{PACED}.SLOW_SHARE": 0, f"{PACED}.LAST_SHARE": 0}),
    "last": Variant("no last fit", {f"{PACED}.LAST_SHARE": 0}),
    "cost": Variant(
        "blind to cost, and no pruning",
        {f"{PACED}.Neighbours.draw": _blind_to_cost, f"{PACED}.Step": _without_pruning},
    ),
    "extras": Variant(
        "no `extra_trees`, `path_smooth` or `linear_tree`",
        params={"extra_trees": False, "path_smooth": 0, "linear_tree": False},
    ),
    "categories": Variant(
        "LightGBM's defaults for categories",
        params={
            "max_cat_to_onehot": 4,
            "cat_smooth": 10,
            "max_cat_threshold": 32,
            "min_data_per_group": 100,
        },
    ),
}


def outcome(case: tuple[str, tables.Table], options: argparse.Namespace) -> list[float]:
    """Valid loss, test loss and the number of trials."""
    variant, study = VARIANTS[case[0]], {"search": {"seed": options.seed}}
    with ExitStack() as stack:
        for target, value in variant.patches.items():
            stack.enter_context(patch(target, value))
        stage = stack.enter_context(
            rehearsal.staged(case[1], options.work, params=variant.params, **study)
        )
        plan = variant.plan(stage.resolved)
        assert plan
        state = stage.run(plan, options.seconds)
        if stage.errors:
            print(f"{case[0]} on {case[1].name}: {stage.errors[0]}")
        assert state.best and state.best.result
        return [state.best.result.value, stage.test_loss(state.best.result), state.trials]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "design")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS)[1:])
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--work", type=Path, default=Path("build/ablation"))
    options = parser.parse_args()
    chosen, base = tables.chosen(options), np.empty(0)
    header = ["variant", "test loss: mean", "median", "worse on", "valid loss: mean", "trials"]
    print(markdown(header, []), end="")
    with ProcessPoolExecutor(environment.usable_cores()) as pool:
        for name in dict.fromkeys(["auto", *options.variants]):
            cases = [(name, table) for table in chosen]
            found = np.array(list(pool.map(partial(outcome, options=options), cases)))
            by_table = {table.name: list(row) for table, row in zip(chosen, found, strict=True)}
            (options.work / f"{name}.json").write_text(json.dumps(by_table))
            base = base if len(base) else found
            valid, test, _ = np.log(found / base).T
            error = test.std() / np.sqrt(len(test))
            print(
                f"| {VARIANTS[name].caption} | {test.mean():+.2%} ± {error:.2%} "
                f"| {np.median(test):+.2%} | {(test > 0).sum()}, better on {(test < 0).sum()} "
                f"| {valid.mean():+.2%} | {np.median(found[:, 2]):.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
