"""coord's samplers as a Tune searcher."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ray.tune import search
from ray.tune.search import sample
from ray.tune.search.variant_generator import parse_spec_vars

from coord.client import resolve
from coord.errors import InputError, listed, quoted
from coord.planning.resolve import StudySource
from coord.sampling.gaussian import GaussianSampler
from coord.sampling.samplers import GridSampler, ModelSampler, RandomSampler
from coord.schema import Config, Plan, require_format

FORMAT = 1
SAMPLERS = {
    "bo_kde": ModelSampler,
    "gp": GaussianSampler,
    "random": RandomSampler,
    "grid": GridSampler,
}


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
        if algorithm not in SAMPLERS:
            raise InputError(f"algorithm: got {quoted(algorithm)}. Use one of {listed(SAMPLERS)}.")
        self._options = {"algorithm": algorithm, **search}
        self._plan: Plan | None = None
        self._paths: dict[str, tuple[tuple[Any, ...], list[Any] | None]] = {}
        self._configs: dict[str, Config] = {}  # By Tune's trial id, in the order of the draws.
        self._losses: dict[str, float | None] = {}
        self._built: RandomSampler | None = None
        if isinstance(study, Mapping) and not {"data", "trial"} & study.keys():
            study, space = None, study
        if study is not None:
            overrides = [f"search.{k}={json.dumps(value)}" for k, value in self._options.items()]
            self._plan = resolve(study, overrides).plan
            metric, mode = metric or self._plan.metric, mode or self._plan.direction
        elif space is not None:
            self._plan = self._plan_of(space)
        super().__init__(metric=metric, mode=mode)

    def _plan_of(self, space: Any) -> Plan:
        trial = {"function": "tune:trial"}
        return resolve({"trial": trial, "space": space, "search": self._options}).plan

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **_: Any
    ) -> bool:
        self._metric, self._mode = metric or self._metric, mode or self._mode
        domains, grids = parse_spec_vars(config)[1:]
        if grids:
            raise InputError('param_space: use tune.choice and algorithm="grid" for grid_search.')
        if self._plan:
            return not domains
        space = {}
        for path, domain in domains:
            name = "/".join(map(str, path))
            space[name], values = _dimension(name, domain)
            self._paths[name] = path, values
        self._plan = self._plan_of(space)
        return True

    @property
    def _sampler(self) -> RandomSampler:
        if self._built is None:
            if not self._plan or not self._metric or not self._mode:
                raise InputError("Searcher: give it, or the Tuner, a space, a metric and a mode.")
            self._built = SAMPLERS[self._options["algorithm"]](self._plan)
            for trial, (name, config) in enumerate(self._configs.items()):
                self._built.add(config)
                if name in self._losses:
                    self._built.observe(trial, config, 0, self._losses[name])
        return self._built

    def suggest(self, trial_id: str) -> Any:
        if not (drawn := self._sampler.draw(len(self._configs))):
            return search.Searcher.FINISHED
        self._sampler.add(drawn[0])
        self._configs[trial_id] = drawn[0]
        nested: dict[Any, Any] = {}
        for name, value in drawn[0].items():
            (*parents, last), values = self._paths.get(name, ((name,), None))
            inner = nested
            for parent in parents:
                inner = inner.setdefault(parent, {})
            inner[last] = values[value] if values else value
        return nested

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if trial_id not in self._configs:
            return
        value = float((result or {}).get(str(self._metric), math.nan))
        sign = -1 if self._mode == "max" else 1
        loss = sign * value if math.isfinite(value) and not error else None
        self._sampler.observe(list(self._configs).index(trial_id), self._configs[trial_id], 0, loss)
        self._losses[trial_id] = loss

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": None}

    def save(self, checkpoint_path: str) -> None:
        state = {"format": FORMAT, "configs": self._configs, "losses": self._losses}
        Path(checkpoint_path).write_text(json.dumps(state))

    def restore(self, checkpoint_path: str) -> None:
        state = json.loads(Path(checkpoint_path).read_bytes())
        require_format(state["format"], FORMAT, checkpoint_path)
        self._configs, self._losses, self._built = state["configs"], state["losses"], None


def _dimension(name: str, domain: Any) -> tuple[dict[str, Any], list[Any] | None]:
    """A choice is drawn by its place, because Tune's may hold any object."""
    if isinstance(domain, sample.Categorical):
        return {"type": "choice", "values": list(range(len(domain.categories)))}, domain.categories
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        sampler, step = sampler.get_sampler(), sampler.q
    is_range = isinstance(domain, sample.Float | sample.Integer)
    if not is_range or not isinstance(sampler, sample.Uniform | sample.LogUniform):
        raise InputError(f"param_space: {name}: use a choice, or a uniform or log-uniform range.")
    is_whole = isinstance(domain, sample.Integer)
    low, high = domain.lower, domain.upper - (is_whole and not step)  # randint leaves out its end.
    low = math.ceil(low / step - 1e-9) * step if step and is_whole else low
    if low == high:
        return {"type": "choice", "values": [low]}, None
    dimension = {"type": "int" if is_whole else "float", "low": low, "high": high, "step": step}
    return {**dimension, "log": isinstance(sampler, sample.LogUniform)}, None
