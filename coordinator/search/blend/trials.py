"""Where a blend's new trials come from."""

from statistics import median

from coord.boosters import experience
from coord.sampling.gaussian import GaussianSampler
from coord.sampling.samplers import GridSampler, ModelSampler, RandomSampler
from coord.schema import Config, Origin, TrainingPlan, TrialJob
from coordinator.search.blend.mutation import Mutation, is_rate
from coordinator.search.steps import Limits

FITS = 110  # The learning rate is set so that about this many fit in the study's time.
SLOWEST, FASTEST = 0.035, 0.25  # A slower model gains little, and takes longer to predict.
UNTIMED_SECONDS = 240  # Of one slot's work, assumed where a study gives no time.
SECONDS_PER_SIZE = 8e-8  # About a fit's time, times its learning rate, for a unit of size.
_SAMPLERS = {"random": RandomSampler, "hyperband": RandomSampler, "asha": RandomSampler}
_SAMPLERS |= {"grid": GridSampler, "gp": GaussianSampler}

Parent = tuple[Config, float]  # A member's configuration and its weight.


class Trials:
    """`auto` on its own space goes by the blend. Any other algorithm's sampler goes by the loss."""

    def __init__(self, plan: TrainingPlan) -> None:
        self._plan, self._has_untuned = plan, False
        self._mutation = Mutation(plan) if plan.paced else None
        is_sampled = plan.space and not plan.paced
        sampler = _SAMPLERS.get(plan.search.algorithm, ModelSampler)
        self._sampler = sampler(plan) if is_sampled else None
        self._starts = [(config, True) for config in plan.start] if plan.paced else []
        self._starts += [(config, False) for config in plan.portfolio if config and plan.paced]
        self._paces: list[float] = []

    @property
    def has_starts(self) -> bool:
        return bool(self._starts)

    def add(self, job: TrialJob) -> None:
        self._has_untuned |= not job.config
        if self._sampler and job.config:
            self._sampler.add(job.config)
        elif mutation := self._mutation:
            mutation.add(job.config)
            self._starts = [start for start in self._starts if mutation.is_new(start[0])]

    def observe(self, job: TrialJob, loss: float | None, seconds: float) -> None:
        """A trial's first fold."""
        if self._sampler and job.config:
            self._sampler.observe(job.trial, job.config, 0, loss)
        if loss is not None and (rate := rate_of(job.config)):
            self._paces.append(seconds * rate)

    def draw(
        self, trial: int, parents: list[Parent], limits: Limits
    ) -> tuple[Config, Origin] | None:
        # The defaults are what the blend is set beside, so a study that time may end starts there.
        is_due = trial >= len(self._plan.start) + (
            limits.seconds is None and bool(self._plan.space)
        )
        if not self._has_untuned and is_due:
            return {}, "portfolio" if self._plan.space else "user"
        if not self._mutation:
            return self._sampler.draw(trial) if self._sampler else None
        if self._starts:
            config, is_own = self._starts[0]
            if is_own:
                return config, "user"
            pace = (rate_of(config) or experience.RATE) / experience.RATE
            return self._fitted(config, self._rate(limits) * pace, limits), "portfolio"
        parents = [parent for parent in parents if parent[0]]
        drawn = self._mutation.draw(trial, parents or [(one, 1) for one in self._plan.portfolio])
        if drawn is None:
            return None
        return self._fitted(drawn, self._rate(limits), limits), "model"

    def seconds(self, limits: Limits) -> float:
        """About what a new trial's fold takes."""
        return self._pace(limits) / self._rate(limits)

    def _pace(self, limits: Limits) -> float:
        """Measured times count only with stop.seconds: any other study can be repeated."""
        guess = SECONDS_PER_SIZE * self._plan.training.data.size / self._plan.folds
        return median(self._paces[-15:]) if limits.seconds and self._paces else guess

    def _rate(self, limits: Limits) -> float:
        work = limits.seconds * min(limits.slots, 64) if limits.seconds else UNTIMED_SECONDS
        fastest = max(FASTEST, 10 / self._plan.search.max_budget)
        slowest = max(SLOWEST, 10 / self._plan.search.max_budget)
        return min(fastest, max(slowest, self._pace(limits) * FITS / work))

    def _fitted(self, config: Config, rate: float, limits: Limits) -> Config:
        """To the study's time and its device."""
        space, found = self._plan.space, dict(config)
        for name in config:
            if is_rate(name):
                found[name] = float(f"{space[name].nearest(rate):.3g}")
            elif name.endswith("max_bin") and not limits.one_cpu:
                found[name] = space[name].middle
        return found


def rate_of(config: Config) -> float | None:
    return next((value for name, value in config.items() if is_rate(name)), None)
