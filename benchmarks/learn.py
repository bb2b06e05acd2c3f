"""Write coord/boosters/experience.json: `auto`'s starting configurations and its prior.

1. Search each table. Each winner is a candidate, and so are the medians of groups of winners.
2. Train every candidate on every table.
3. Pick the portfolio greedily for small and for large tables, and fit the prior to all fits.

The searches and fits are cached in --work, so that a run can be interrupted.
"""

import argparse
import json
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import linalg, optimize

from benchmarks import rehearsal, tables
from benchmarks.tables import Table
from coord import boosters
from coord.base import environment
from coord.boosters import experience
from coord.boosters.experience import Effect, Experience, Portfolio
from coord.planning import spaces
from coord.sampling.space import identity
from coord.schema.jobs import TrialJob
from coord.schema.record import Config
from coordinator.search.auto import surrogate
from coordinator.search.auto.neighbours import Neighbours
from coordinator.search.auto.paced import Paced
from coordinator.search.steps import Limits

SIZES = (3000, 30_000)
LENGTH = 6
MOST_REGRET = 0.06  # A table on which all are far behind must not decide alone.
COST = 0.003  # The loss that twice the time must buy.
DEFEAT = 0.03  # What it counts as when the first model loses to the defaults.
SPREADS = (0.4, 0.3, 0.4)  # Of the prior on log relevance, slope and bend.
MOST_POINTS = 60  # Of each search, for the prior.
FIT_SECONDS = 4


def cached(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def search(table: Table, work: Path, seconds: float) -> dict[str, Any]:
    def run() -> dict[str, Any]:
        with rehearsal.staged(table) as stage:
            plan = stage.resolved.plan
            assert plan.training
            state, neighbours = stage.run(plan, seconds), Neighbours(plan)
        jobs = [j for j in state.search_jobs() if j.result and j.job.config and not j.job.parent]
        trials = [
            {
                "config": job.job.config,
                "loss": job.result and job.result.value,
                "point": list(neighbours.point(job.job.config)),
            }
            for job in jobs
        ]
        print(table.name, len(trials), "trials", *stage.errors[:2], flush=True)
        names = neighbours.space.names
        return {"rows": plan.training.data.rows, "names": names, "trials": trials}

    return dict(cached(work / f"search-{table.name}.json", run))


def candidates(searches: list[dict[str, Any]]) -> list[Config]:
    def middle(configs: list[Config]) -> Config:
        names = sorted({name for config in configs for name in config} - {boosters.RATE})
        return {n: statistics.median_low(c[n] for c in configs if n in c) for n in names}

    ranked = [sorted(found["trials"], key=lambda trial: trial["loss"]) for found in searches]
    winners = [middle([trial["config"] for trial in trials[:3]]) for trials in ranked]
    by_size = [winners[i] for i in np.argsort([found["rows"] for found in searches])]
    half = len(winners) // 2
    medians = middle(winners), middle(by_size[:half]), middle(by_size[half:])
    # A short search seldom tries random splits, which help only beside other changes.
    extra = [{"extra_trees": True, "num_leaves": n, "feature_fraction": 1.0} for n in (10, 64)]
    return [{}, *medians, *winners, *extra]


def cross(table: Table, work: Path, configs: list[Config]) -> dict[str, Any]:
    """Like a search of `configs` with the seconds of each, and the loss of LightGBM's defaults."""
    path = work / f"fits-{table.name}.json"
    fits = cached(path, dict)
    with rehearsal.staged(table) as stage:
        plan, trials = stage.resolved.plan, []
        neighbours = Neighbours(plan)
        for trial, config in enumerate([*configs, None]):
            start = {}
            if config is not None:
                start = spaces.placed("lightgbm", config, ["lightgbm"], plan.space)
            step = Paced(plan.model_copy(update={"portfolio": [start]})).propose(0, Limits())
            assert step and step.config is not None
            if (key := identity(config)) not in fits:
                job = TrialJob(id=str(trial), trial=trial, config=step.config, budget=step.budget)
                seconds, result = stage.train(plan, job, FIT_SECONDS)
                loss = np.sqrt(result.value * stage.test_loss(result)) if result else np.inf
                fits[key] = float(loss), seconds
                path.write_text(json.dumps(fits))
            point = neighbours.point(step.config)
            trials.append({"loss": fits[key][0], "seconds": fits[key][1], "point": point})
    names = neighbours.space.names
    return {"names": names, "trials": trials[:-1], "defaults": trials[-1]["loss"]}


def pick(crosses: list[dict[str, Any]], weights: np.ndarray) -> list[int]:
    """Whichever of the first two ends first has to beat the defaults as well."""
    losses, seconds = (
        np.array([[trial[key] for trial in found["trials"]] for found in crosses])
        for key in ("loss", "seconds")
    )
    regrets = np.minimum(np.log(losses / losses.min(axis=1, keepdims=True)), MOST_REGRET)
    slowness = COST * weights @ np.log2(seconds / np.median(seconds, axis=1, keepdims=True))
    is_beaten = losses >= np.array([[found["defaults"]] for found in crosses])
    chosen, so_far = list[int](), np.full(len(crosses), MOST_REGRET)
    for place in range(LENGTH):
        score = weights @ np.minimum(regrets, so_far[:, None]) + slowness / (place + 1)
        if place < 2:
            first = chosen or slice(None)
            defeats = np.where(seconds < seconds[:, first], is_beaten, is_beaten[:, first])
            score += DEFEAT * weights @ defeats
        score[chosen] = np.inf
        chosen.append(int(score.argmin()))
        so_far = np.minimum(so_far, regrets[:, chosen[-1]])
    return chosen


def effects(searches: list[dict[str, Any]]) -> dict[str, Effect]:
    """The most probable kernel and mean, given all the searches and a weak prior."""
    names = sorted({name for found in searches for name in found["names"]})
    sets = []
    for found in searches:
        trials = found["trials"][:MOST_POINTS]
        points = np.array([trial["point"] for trial in trials])
        scores = surrogate.scores(np.array([trial["loss"] for trial in trials]))
        sets.append(([names.index(name) for name in found["names"]], points, scores))

    def unpack(flat: np.ndarray) -> list[Effect]:
        return [Effect(relevance=np.exp(r), slope=s, bend=b) for r, s, b in flat.reshape(-1, 3)]

    def surprise(flat: np.ndarray) -> float:
        total, all_effects = float(np.square(flat.reshape(-1, 3) / SPREADS).sum()) / 2, unpack(flat)
        for columns, points, scores in sets:
            model = surrogate.Surrogate([all_effects[column] for column in columns])
            lower, rest = model.factor(points), scores - model.expected(points)
            whitened = linalg.solve_triangular(lower, rest - rest.mean(), lower=True)
            total += whitened @ whitened / 2 + np.log(np.diag(lower)).sum()
        return total

    fit = optimize.minimize(surprise, np.zeros(3 * len(names)), options={"maxiter": 30})
    rounded = [{key: round(v, 2) for key, v in vars(effect).items()} for effect in unpack(fit.x)]
    return {name: Effect(**effect) for name, effect in zip(names, rounded, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "design other-labels")
    parser.add_argument("--work", type=Path, default=Path("build/learn"))
    parser.add_argument("--seconds", type=float, default=15, help="of search on each table")
    options = parser.parse_args()
    chosen, work = tables.chosen(options), options.work
    if kept_out := [table.name for table in chosen if table.kept_out]:
        raise SystemExit(f"{', '.join(kept_out)}: kept out of all design. Name other tables.")
    work.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(environment.usable_cores()) as pool:
        searches = list(pool.map(partial(search, work=work, seconds=options.seconds), chosen))
        configs = candidates(searches)
        crosses = list(pool.map(partial(cross, work=work, configs=configs), chosen))
    portfolios, sizes = [], np.log([found["rows"] for found in searches])
    for rows in SIZES:
        weights = np.exp(-np.square(sizes - np.log(rows)) / 4)
        places = pick(crosses, weights / weights.sum())
        portfolios.append(Portfolio(rows=rows, configs=[configs[place] for place in places]))
        wins = sum(found["trials"][places[0]]["loss"] < found["defaults"] for found in crosses)
        print(f"{rows:,} rows: the first beats the defaults on {wins} of {len(chosen)} tables.")
    learned = Experience(portfolios=portfolios, effects=effects(searches + crosses))
    experience.FILE.write_text(learned.model_dump_json(indent=1) + "\n")


if __name__ == "__main__":
    main()
