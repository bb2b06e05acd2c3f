"""The plan of a study that trains boosters."""

from dataclasses import replace

from coord import boosters
from coord.boosters.common import Shape
from coord.data.encoded_data import Dataset
from coord.errors import InputError, quoted
from coord.planning import (
    blend_space,
    constraints,
    defaults,
    hardware,
    idle_parameters,
    objectives,
    parameters,
    search_plan,
    spaces,
)
from coord.schema import BOOSTERS, BlendPlan, Config, Spec, StudyFile, Training, TrainingPlan
from coord.schema.recipes import PREFIX

DEFAULT_ROUNDS = 2700
REFIT_WEIGHT = 5
PACED_ROUNDS = 10_800  # Its slowest fits need more.
MOST_REFIT_CELLS = 5_000_000  # On a larger table, one model gains more from the time for rounds.


def plan(study: StudyFile, data: Dataset, may_scale: bool = True) -> TrainingPlan:
    """Unless it `may_scale`, `auto` gets the plain built-in space, as the other algorithms do."""
    spec = study.spec
    models = list(dict.fromkeys(spec.model))
    fixed = constraints.placed(parameters.fixed(spec.params, models), data)
    metric, direction = objectives.metric(spec, data.task, fixed)
    data_plan = defaults.with_label_size(metric, data.plan(), data)
    chosen = defaults.of(metric, fixed, data)
    by_model = chosen.get("defaults", {})
    choices = {m: defaults.objectives(metric, m, by_model.get(m, {}), data) for m in models}
    own = None if spec.space is None else spaces.with_models(spec.space, models)
    if spec.search.algorithm == "none" and len(models) > 1:
        raise InputError('model: the algorithm "none" trains one booster. Name one.')
    is_unchanged = not (spec.search.ignore or spec.search.forbid)
    if own is None and not is_unchanged:
        key = "ignore" if spec.search.ignore else "forbid"
        raise InputError(f"search.{key}: it needs a space of your own. Fix values in params.")

    space, portfolio, paced = own or {}, list[Config](), False
    # Finding the shape reads all of train.
    if spec.search.algorithm == "auto" and is_unchanged and may_scale:
        # Linear leaves suit only the default objective.
        has_own_objective = any("objective" in one for one in by_model.values())
        shape = replace(
            Shape.of(data_plan, data.train),
            is_finite=not (data.is_for_one_model or data.infinite() or has_own_objective),
        )
        if spec.is_blend:
            if paced := own in (
                None,
                scaled := blend_space.space(spec, fixed, shape, data, choices),
            ):
                space, portfolio = (
                    scaled,
                    blend_space.portfolio(models, scaled, data_plan.rows, choices),
                )
        elif paced := own in (None, scaled := spaces.scaled(fixed, shape, choices)):
            space, portfolio = (
                scaled,
                spaces.scaled_portfolio(models, scaled, len(data.train.y), choices),
            )
    if is_unchanged and not paced and own in (None, plain := spaces.built_in(fixed, data_plan)):
        space, portfolio = plain, spaces.portfolio(models, plain)
    searched = search_plan.space(study, space)
    theirs = {k: v for k, v in searched["space"].items() if not (paced and k.startswith(PREFIX))}
    names = parameters.plans(fixed, theirs, is_own=not portfolio)
    final: Config = {"blend": True} if spec.is_blend else {"ensemble": spec.final.ensemble}
    final |= {"costs": spec.final.costs, "max_latency_ms": spec.final.max_latency_ms}
    refit = _refits(spec, data, paced)
    is_open = "refit" not in spec.final.model_fields_set and not refit
    if spec.is_blend and is_open and data.train.fold is not None:
        final["refit_weight"] = REFIT_WEIGHT
    return (BlendPlan if spec.is_blend else TrainingPlan)(
        training=Training(data=data_plan, task=data.task, boosters=names, **chosen),
        class_weights=defaults.class_weights(fixed, data),
        params=spec.params,
        metric=metric,
        direction=direction,
        search=search_plan.search(spec, PACED_ROUNDS if paced else DEFAULT_ROUNDS),
        portfolio=portfolio,
        paced=paced,
        refit=refit,
        **final,
        **searched,
        **search_plan.start(study, searched, next(filter(None, portfolio), {}) if paced else {}),
    )


def _refits(spec: Spec, data: Dataset, paced: bool) -> bool:
    """By default, the model learns from the rows that coord held out, the latest above all."""
    if "refit" in spec.final.model_fields_set:
        return spec.final.refit
    if not spec.data or spec.data.valid or spec.resources.actors > 1:
        return False
    if data.periods or data.train.fold is not None:
        return bool(data.periods)
    is_small = data.train.x.size <= MOST_REFIT_CELLS and not data.is_for_one_model
    return spec.is_blend or (paced and spec.final.ensemble == 1 and is_small)


def check(plan: TrainingPlan, study: StudyFile, data: Dataset) -> None:
    """Refuse now what would fail, or mislead, in a job."""
    training = plan.training
    if plan.costs and training.task != "binary":
        raise InputError(f"final.costs: the task is {training.task}, and not binary. Remove it.")
    if plan.max_latency_ms and not isinstance(plan, BlendPlan):
        raise InputError('final.max_latency_ms: it needs a blend. Set final.ensemble to "auto".')
    for problem in idle_parameters.problems(training, not plan.portfolio):
        raise InputError(problem)
    for model, booster in training.boosters.items():
        if data.train.is_sparse and boosters.info(model).FOR_SPARSE is None:
            raise InputError(f"model: {model} takes no sparse table here. Use {BOOSTERS[0]}.")
        for key in boosters.info(model).NEEDS_FINITE:
            is_on = booster.params.get(key) or key in booster.names.values()
            if is_on and data.is_for_one_model:
                raise InputError(f"{key}: it needs a dense table that fits in memory. Remove it.")
            if is_on and (name := data.infinite()):
                raise InputError(
                    f"{key}: column {quoted(name)} has infinite values, which ruin a linear leaf. "
                    f'Remove {key}, or set data.missing to ["inf", "-inf"].'
                )
    constraints.check(training, plan.space, data)
    objectives.check_labels(plan, data, study.folder)
    hardware.check(plan, study.spec.resources)
    if plan.params or not plan.portfolio:
        parameters.probe(training, {} if plan.portfolio else plan.space, data.train)
