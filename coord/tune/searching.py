"""coord's samplers as a Tune searcher."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ray.tune import search
from ray.tune.search.variant_generator import parse_spec_vars

from coord.client import resolve
from coord.errors import InputError, listed, quoted
from coord.planning.resolve import StudySource
from coord.sampling.algorithms import SAMPLERS
from coord.sampling.protocol import Observation, Request, Sampler
from coord.sampling.starts import Starts
from coord.schema import Config, Plan, require_format
from coord.tune.variables import Variable

FORMAT = 1
ALGORITHMS = ("bo_kde", "gp", "random", "grid")  # Those that leave the budgets to Tune.


class Searcher(search.Searcher):
    """A Tune searcher whose `algorithm` is `bo_kde`, `gp`, `random` or `grid`.

    It searches `study`'s space, a `space` as a study has it, or else Tune's `param_space`.

    `search` takes the keys `seed`, `initial_trials`, `points`, `start`, `forbid` and `ignore`.

    Example:
        >>> tune.TuneConfig(metric="loss", mode="min", search_alg=Searcher(algorithm="gp"))
    """

    def __init__(
        self,
        study: StudySource | None = None,
        *,
        space: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        algorithm: str = "bo_kde",
        **search: Any,
    ) -> None:
        if algorithm not in ALGORITHMS:
            known = listed(ALGORITHMS)
            raise InputError(f"algorithm: got {quoted(algorithm)}. Use one of {known}.")
        self._options = {"algorithm": algorithm, **search}
        self._plan: Plan | None = None
        self._paths: dict[str, Variable] = {}  # Those of `param_space`, by dimension.
        self._configs: dict[str, Config] = {}  # By Tune's trial id, in the order of the draws.
        self._losses: dict[str, float | None] = {}
        self._built: Sampler | None = None
        self._starts = Starts([])  # Built with the sampler.
        is_only_a_space = isinstance(study, Mapping) and not {"data", "trial"} & study.keys()
        if is_only_a_space:
            self._plan = self._plan_of(study)
        elif study is not None:
            overrides = [
                f"search.{key}={json.dumps(value)}" for key, value in self._options.items()
            ]
            self._plan = resolve(study, overrides).plan
            metric = metric or self._plan.metric
            mode = mode or self._plan.direction
        elif space is not None:
            self._plan = self._plan_of(space)
        super().__init__(metric=metric, mode=mode)

    def _plan_of(self, space: Any) -> Plan:
        trial = {"function": "tune:trial"}
        return resolve({"trial": trial, "space": space, "search": self._options}).plan

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        self._metric = metric or self._metric
        self._mode = mode or self._mode
        _, domains, grids = parse_spec_vars(config)
        if grids:
            raise InputError('param_space: use tune.choice and algorithm="grid" for grid_search.')
        if self._plan:
            return not domains
        for path, domain in domains:
            variable = Variable(path, domain)
            self._paths[variable.name] = variable
        space = {name: variable.dimension() for name, variable in self._paths.items()}
        self._plan = self._plan_of(space)
        return True

    @property
    def _sampler(self) -> Sampler:
        """The sampler. It is not saved, so a restored searcher tells a new one of every trial."""
        if self._built is not None:
            return self._built
        if not self._plan or not self._metric or not self._mode:
            raise InputError("Searcher: give it, or the Tuner, a space, a metric and a mode.")
        sampler = SAMPLERS[self._options["algorithm"]](self._plan)
        self._starts = Starts(self._plan.start)
        for trial, (trial_id, config) in enumerate(self._configs.items()):
            self._starts.add(config)
            sampler.add(config)
            if trial_id in self._losses:
                sampler.observe(_observation(trial, config, self._losses[trial_id]))
        self._built = sampler
        return sampler

    def suggest(self, trial_id: str) -> Any:
        sampler = self._sampler
        draw = self._starts.next() or sampler.draw(Request(trial=len(self._configs)))
        if not draw:
            return search.Searcher.FINISHED
        config = draw.config
        self._starts.add(config)
        sampler.add(config)
        self._configs[trial_id] = config
        tune_config: dict[Any, Any] = {}
        for name, value in config.items():
            if name in self._paths:
                self._paths[name].assign(tune_config, value)
            else:
                tune_config[name] = value
        return tune_config

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if trial_id not in self._configs:
            return
        value = float((result or {}).get(str(self._metric), math.nan))
        loss = None
        if math.isfinite(value) and not error:
            loss = -value if self._mode == "max" else value
        trial = list(self._configs).index(trial_id)
        self._sampler.observe(_observation(trial, self._configs[trial_id], loss))
        self._losses[trial_id] = loss

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": None}

    def save(self, checkpoint_path: str) -> None:
        state = {"format": FORMAT, "configs": self._configs, "losses": self._losses}
        Path(checkpoint_path).write_text(json.dumps(state))

    def restore(self, checkpoint_path: str) -> None:
        state = json.loads(Path(checkpoint_path).read_bytes())
        require_format(state["format"], FORMAT, checkpoint_path)
        self._configs = state["configs"]
        self._losses = state["losses"]
        self._built = None


def _observation(trial: int, config: Config, loss: float | None) -> Observation:
    """Return a result for the sampler. A checkpoint is JSON, so there a failure's loss is None."""
    return Observation(trial, config, math.inf if loss is None else loss)
