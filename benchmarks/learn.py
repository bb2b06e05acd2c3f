"""Write coord/boosters/experience.json: `auto`'s starting configurations and its prior.

1. Search each table. Each winner is a candidate, and so are the medians of groups of winners.
2. Train every candidate on every table.
3. Pick the portfolio greedily for small and for large tables, and fit the prior to all fits.

The searches and fits are cached in --work, so that a run can be interrupted.
"""

import argparse
import json
import statistics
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
from coord.schema import Config, TrainingPlan, TrialJob
from coordinator.search.promotion.rate import LowerRate
from coordinator.search.samplers import surrogate
from coordinator.search.samplers.neighbours import Neighbours
from coordinator.search.steps import Limits

SIZES = (3000, 30_000)
LENGTH = 6
MOST_REGRET = 0.06  # A table on which all are far behind must not decide alone.
COST = 0.003  # The loss that twice the time must buy.
DEFEAT = 0.03  # What it counts as when the first model loses to the defaults.
SPREADS = (0.4, 0.3, 0.4)  # Of the prior on log relevance, slope and bend.
MOST_POINTS = 60  # Of each search, for the prior.
FIT_SECONDS = 4
WINNERS = 3  # The trials of a search whose median stands for it.


def search(table: Table, work: Path, seconds: float) -> dict[str, Any]:
    """Return a table's rows, the names of its dimensions, and the trials of a search on it."""
    path = work / f"search-{table.name}.json"
    if path.exists():
        return json.loads(path.read_text())
    with rehearsal.staged(table) as stage:
        state = stage.run(seconds)
    neighbours = Neighbours(stage.plan)
    trials = []
    for job in state.search_jobs():
        config = job.job.config
        if job.result and config and not job.job.parent:
            point = list(neighbours.point(config))
            trials.append({"config": config, "loss": job.result.value, "point": point})
    print(table.name, len(trials), "trials", *stage.errors[:2], flush=True)
    rows = stage.plan.training.data.rows
    path.write_text(json.dumps({"rows": rows, "names": neighbours.space.names, "trials": trials}))
    return json.loads(path.read_text())


def _median(configs: list[Config]) -> Config:
    names = {name for config in configs for name in config} - {boosters.RATE}
    return {
        name: statistics.median_low(config[name] for config in configs if name in config)
        for name in sorted(names)
    }


def candidates(searches: list[dict[str, Any]]) -> list[Config]:
    winners = []
    for result in searches:
        best = sorted(result["trials"], key=lambda trial: trial["loss"])[:WINNERS]
        winners.append(_median([trial["config"] for trial in best]))
    by_size = [winners[place] for place in np.argsort([result["rows"] for result in searches])]
    half = len(winners) // 2
    medians = _median(winners), _median(by_size[:half]), _median(by_size[half:])
    # A short search seldom tries random splits, which help only beside other changes.
    extra = [{"extra_trees": True, "num_leaves": n, "feature_fraction": 1.0} for n in (10, 64)]
    return [{}, *medians, *winners, *extra]


def _first_job(plan: TrainingPlan, trial: int, config: Config | None) -> TrialJob:
    """Return the job with which `auto` would start from a candidate, or with None the defaults."""
    start = {}
    if config is not None:
        start = spaces.placed("lightgbm", config, ["lightgbm"], plan.space)
    plan = plan.model_copy(update={"portfolio": [start]})
    step = LowerRate(plan, Neighbours(plan)).propose(0, Limits())
    return TrialJob(id=str(trial), trial=trial, config=step.config, budget=step.budget)


def cross(table: Table, work: Path, configs: list[Config]) -> dict[str, Any]:
    """Train every candidate on a table. Return that as a search, with the defaults' loss."""
    path = work / f"fits-{table.name}.json"
    fits = json.loads(path.read_text()) if path.exists() else {}
    trials = []
    with rehearsal.staged(table) as stage:
        neighbours = Neighbours(stage.plan)
        for trial, config in enumerate([*configs, None]):
            job = _first_job(stage.plan, trial, config)
            key = identity(config)
            if key not in fits:
                seconds, result = stage.train(job, FIT_SECONDS)
                loss = np.sqrt(result.value * stage.test_loss(result)) if result else np.inf
                fits[key] = float(loss), seconds
                path.write_text(json.dumps(fits))
            loss, seconds = fits[key]
            trials.append({"loss": loss, "seconds": seconds, "point": neighbours.point(job.config)})
    defaults = trials.pop()
    return {"names": neighbours.space.names, "trials": trials, "defaults": defaults["loss"]}


def _by_table_and_candidate(crosses: list[dict[str, Any]], key: str) -> np.ndarray:
    return np.array([[trial[key] for trial in result["trials"]] for result in crosses])


def pick(crosses: list[dict[str, Any]], weights: np.ndarray) -> list[int]:
    """Return the places of a portfolio's candidates, for tables with those weights.

    Whichever of the first two ends first has to beat the defaults as well.
    """
    losses = _by_table_and_candidate(crosses, "loss")
    seconds = _by_table_and_candidate(crosses, "seconds")
    regrets = np.minimum(np.log(losses / losses.min(axis=1, keepdims=True)), MOST_REGRET)
    slowness = COST * weights @ np.log2(seconds / np.median(seconds, axis=1, keepdims=True))
    is_beaten = losses >= np.array([[result["defaults"]] for result in crosses])
    chosen: list[int] = []
    so_far = np.full(len(crosses), MOST_REGRET)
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
    """Return the most probable kernel and mean, given all the searches and a weak prior."""
    names = sorted({name for result in searches for name in result["names"]})
    sets = []
    for result in searches:
        trials = result["trials"][:MOST_POINTS]
        points = np.array([trial["point"] for trial in trials])
        scores = surrogate.scores(np.array([trial["loss"] for trial in trials]))
        sets.append(([names.index(name) for name in result["names"]], points, scores))

    def unpack(flat: np.ndarray) -> list[Effect]:
        return [
            Effect(relevance=np.exp(log_relevance), slope=slope, bend=bend)
            for log_relevance, slope, bend in flat.reshape(-1, 3)
        ]

    def surprise(flat: np.ndarray) -> float:
        total = float(np.square(flat.reshape(-1, 3) / SPREADS).sum()) / 2
        all_effects = unpack(flat)
        for columns, points, scores in sets:
            model = surrogate.Surrogate([all_effects[column] for column in columns])
            lower = model.factor(points)
            rest = scores - model.expected(points)
            whitened = linalg.solve_triangular(lower, rest - rest.mean(), lower=True)
            total += whitened @ whitened / 2 + np.log(np.diag(lower)).sum()
        return total

    fit = optimize.minimize(surprise, np.zeros(3 * len(names)), options={"maxiter": 30})
    return {name: _rounded(effect) for name, effect in zip(names, unpack(fit.x), strict=True)}


def _rounded(effect: Effect) -> Effect:
    return Effect(**{name: round(value, 2) for name, value in vars(effect).items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "design other-labels")
    parser.add_argument("--work", type=Path, default=Path("build/learn"))
    parser.add_argument("--seconds", type=float, default=15, help="of search on each table")
    options = parser.parse_args()
    chosen = tables.chosen(options)
    work = options.work
    kept_out = [table.name for table in chosen if table.kept_out]
    if kept_out:
        raise SystemExit(f"{', '.join(kept_out)}: kept out of all design. Name other tables.")
    work.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(environment.usable_cores()) as pool:
        searches = list(pool.map(partial(search, work=work, seconds=options.seconds), chosen))
        configs = candidates(searches)
        crosses = list(pool.map(partial(cross, work=work, configs=configs), chosen))
    portfolios = []
    sizes = np.log([result["rows"] for result in searches])
    for rows in SIZES:
        weights = np.exp(-np.square(sizes - np.log(rows)) / 4)
        places = pick(crosses, weights / weights.sum())
        portfolios.append(Portfolio(rows=rows, configs=[configs[place] for place in places]))
        wins = sum(result["trials"][places[0]]["loss"] < result["defaults"] for result in crosses)
        print(f"{rows:,} rows: the first beats the defaults on {wins} of {len(chosen)} tables.")
    learned = Experience(portfolios=portfolios, effects=effects(searches + crosses))
    experience.FILE.write_text(learned.model_dump_json(indent=1) + "\n")


if __name__ == "__main__":
    main()
