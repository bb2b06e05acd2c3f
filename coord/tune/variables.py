"""An entry of Tune's `param_space`, as a dimension of a study's space."""

import math
from dataclasses import dataclass
from typing import Any

from ray.tune.search import sample

from coord.errors import InputError

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Variable:
    path: tuple[Any, ...]  # Its keys, in a `param_space` that may be nested.
    domain: Any

    @property
    def name(self) -> str:
        return "/".join(map(str, self.path))

    def dimension(self) -> dict[str, Any]:
        """Return it as a study has it. A choice is of places, since Tune's may hold any object."""
        domain = self.domain
        if isinstance(domain, sample.Categorical):
            return {"type": "choice", "values": list(range(len(domain.categories)))}
        sampler = domain.get_sampler()
        step = None
        if isinstance(sampler, sample.Quantized):
            step = sampler.q
            sampler = sampler.get_sampler()
        is_range = isinstance(domain, sample.Float | sample.Integer)
        if not is_range or not isinstance(sampler, sample.Uniform | sample.LogUniform):
            raise InputError(
                f"param_space: {self.name}: use a choice, or a uniform or log-uniform range."
            )
        is_whole = isinstance(domain, sample.Integer)
        low = domain.lower
        high = domain.upper
        if is_whole and step:
            low = math.ceil(low / step - _ROUNDING) * step
        elif is_whole:
            high -= 1  # randint leaves out its end.
        if low == high:
            return {"type": "choice", "values": [low]}
        return {
            "type": "int" if is_whole else "float",
            "low": low,
            "high": high,
            "step": step,
            "log": isinstance(sampler, sample.LogUniform),
        }

    def assign(self, tune_config: dict[Any, Any], drawn: Any) -> None:
        """Put what was drawn from `dimension` in its place in a config of Tune's."""
        *parents, key = self.path
        for parent in parents:
            tune_config = tune_config.setdefault(parent, {})
        is_choice = isinstance(self.domain, sample.Categorical)
        tune_config[key] = self.domain.categories[drawn] if is_choice else drawn
