"""The plan of a study that trains boosters."""

from dataclasses import dataclass, field, replace

from coord.boosters.shapes import Shape
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.planning import (
    abilities,
    blend_choice,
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
from coord.schema import ByBooster, Config, Dimensions, Spec, StudyFile, Training, TrainingPlan
from coord.schema.plan import DataPlan, MemberRules, Promotion
from coord.schema.recipes import PREFIX

DEFAULT_ROUNDS = 2700
PACED_ROUNDS = 10_800  # Its slowest fits need more.
MOST_REFIT_CELLS = 5_000_000  # On a larger table, one model gains more from the time for rounds.
SHORTLIST_PER_MEMBER = 3  # The trials that are kept for each place in an ensemble.

BLEND = MemberRules(
    most=5, shortlist=None, halvings=6, is_calibrated=True, refit_rounds=1.1, is_packed=True
)
DRIFT_ROUNDS = 0.8  # For a blend, under a split by time.
REFIT_WEIGHT = 5


@dataclass(frozen=True)
class _Space:
    dimensions: Dimensions
    portfolio: list[Config] = field(default_factory=list)  # Only a built-in space has one.
    is_paced: bool = False


def plan(study: StudyFile, data: Dataset) -> TrainingPlan:
    spec = study.spec
    models = list(dict.fromkeys(spec.model))
    fixed = constraints.placed(parameters.fixed(spec.params, models), data)
    metric, direction = objectives.metric(spec, data.task, fixed)
    data_plan = defaults.with_label_size(metric, data.plan(), data)
    chosen = defaults.of(metric, fixed, data)
    if spec.search.algorithm == "none" and len(models) > 1:
        raise InputError('model: the algorithm "none" trains one booster. Name one.')

    space = _space(spec, fixed, metric, chosen.get("defaults", {}), data, data_plan)
    searched = search_plan.space(study, space.dimensions)
    for_boosters = searched["space"]
    start_fill: Config = {}
    if space.is_paced:
        for_boosters = {k: v for k, v in for_boosters.items() if not k.startswith(PREFIX)}
        start_fill = next(filter(None, space.portfolio), {})
    booster_plans = parameters.plans(fixed, for_boosters, is_own=not space.portfolio)

    is_blend = blend_choice.is_blend(spec)
    refit = _refits(spec, data, space.is_paced)
    leaves_refit_to_coord = "refit" not in spec.final.model_fields_set
    has_folds = data.train.fold is not None
    refits_beside_folds = is_blend and has_folds and leaves_refit_to_coord and not refit
    return TrainingPlan(
        training=Training(data=data_plan, task=data.task, boosters=booster_plans, **chosen),
        class_weights=defaults.class_weights(fixed, data),
        params=spec.params,
        metric=metric,
        direction=direction,
        search=search_plan.search(spec, PACED_ROUNDS if space.is_paced else DEFAULT_ROUNDS),
        portfolio=space.portfolio,
        paced=space.is_paced,
        blend=is_blend,
        ensemble=_ensemble_size(spec),
        promotion=_promotion(spec, data_plan, space.is_paced),
        members=_member_rules(spec, data_plan),
        refit=refit,
        refit_weight=REFIT_WEIGHT if refits_beside_folds else 0,
        costs=spec.final.costs,
        max_latency_ms=spec.final.max_latency_ms,
        **searched,
        **search_plan.start(study, searched, start_fill),
    )


def check(plan: TrainingPlan, study: StudyFile, data: Dataset) -> None:
    """Refuse now what would fail, or mislead, in a job."""
    training = plan.training
    if plan.costs and training.task != "binary":
        raise InputError(f"final.costs: the task is {training.task}, and not binary. Remove it.")
    if plan.max_latency_ms and not plan.blend:
        raise InputError('final.max_latency_ms: it needs a blend. Set final.ensemble to "auto".')
    problem = next(iter(idle_parameters.problems(training, not plan.portfolio)), None)
    if problem:
        raise InputError(problem)
    abilities.check(plan, data)
    constraints.check(training, plan.space, data)
    objectives.check_labels(plan, data, study.folder)
    hardware.check(plan, study.spec.resources)
    if plan.params or not plan.portfolio:
        parameters.probe(training, {} if plan.portfolio else plan.space, data.train)


def _space(
    spec: Spec, fixed: ByBooster, metric: str, chosen: ByBooster, data: Dataset, data_plan: DataPlan
) -> _Space:
    """Return the space to search. One of the user's that equals a built-in one is that one."""
    models = list(dict.fromkeys(spec.model))
    own = None if spec.space is None else spaces.with_models(spec.space, models)
    if spec.search.ignore or spec.search.forbid:
        if own is None:
            key = "ignore" if spec.search.ignore else "forbid"
            raise InputError(f"search.{key}: it needs a space of your own. Fix values in params.")
        return _Space(own)
    if spec.search.algorithm == "auto":
        scaled = _scaled_space(spec, fixed, metric, chosen, data, data_plan)
        if own is None or own == scaled.dimensions:
            return scaled
    plain = spaces.built_in(fixed, data_plan)
    if own is None or own == plain:
        return _Space(plain, spaces.portfolio(models, plain))
    return _Space(own)


def _scaled_space(
    spec: Spec, fixed: ByBooster, metric: str, chosen: ByBooster, data: Dataset, data_plan: DataPlan
) -> _Space:
    """Return the built-in space of `auto`. Finding the table's shape reads all of train."""
    models = list(dict.fromkeys(spec.model))
    choices = {
        model: defaults.objectives(metric, model, chosen.get(model, {}), data) for model in models
    }
    # Linear leaves suit only the default objective.
    has_own_objective = any("objective" in params for params in chosen.values())
    has_linear_leaves = data.suits_linear_leaves() and not has_own_objective
    shape = replace(Shape.of(data_plan, data.train), is_finite=has_linear_leaves)
    if blend_choice.is_blend(spec):
        dimensions = blend_space.space(spec, fixed, shape, data, choices)
        portfolio = blend_space.portfolio(models, dimensions, data_plan.rows, choices)
    else:
        dimensions = spaces.scaled(fixed, shape, choices)
        portfolio = spaces.scaled_portfolio(models, dimensions, len(data.train.y), choices)
    return _Space(dimensions, portfolio, is_paced=True)


def _ensemble_size(spec: Spec) -> int:
    return 1 if spec.final.ensemble == "auto" else spec.final.ensemble


def _promotion(spec: Spec, data: DataPlan, is_paced: bool) -> Promotion:
    if blend_choice.is_blend(spec):
        return "folds"
    if spec.search.algorithm == "auto" and data.parts:  # Its jobs are sized by their rows.
        return "rows"
    return "rate" if is_paced else "rounds"


def _member_rules(spec: Spec, data: DataPlan) -> MemberRules:
    if not blend_choice.is_blend(spec):
        most = _ensemble_size(spec)
        return MemberRules(most=most, shortlist=1 if most == 1 else SHORTLIST_PER_MEMBER * most)
    may_drift = data.apart == "times" or data.ordered or (spec.data and spec.data.time)
    return BLEND.model_copy(update={"drift_rounds": DRIFT_ROUNDS}) if may_drift else BLEND


def _refits(spec: Spec, data: Dataset, is_paced: bool) -> bool:
    """By default, the model learns from the rows that coord held out, the latest above all."""
    if "refit" in spec.final.model_fields_set:
        return spec.final.refit
    if not spec.data or spec.data.valid or spec.resources.actors > 1:
        return False
    if data.periods:
        return True
    if data.train.fold is not None:
        return False
    if blend_choice.is_blend(spec):
        return True
    return is_paced and spec.final.ensemble == 1 and data.is_quick_to_refit(MOST_REFIT_CELLS)
