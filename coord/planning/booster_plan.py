"""The plan of a study that trains models on a table."""

from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.planning import (
    abilities,
    blend_choice,
    constraints,
    defaults,
    hardware,
    idle_parameters,
    objectives,
    optional_kinds,
    parameters,
    search_plan,
    space_choice,
)
from coord.schema import Spec, StudyFile, Training, TrainingPlan
from coord.schema.plan import DataPlan, MemberRules, Promotion

DEFAULT_ROUNDS = 2700
PACED_ROUNDS = 10_800  # Its slowest fits need more.
MOST_REFIT_CELLS = 5_000_000  # On a larger table, a model may gain more from the time for rounds.
SHORTLIST_PER_MEMBER = 3  # The trials that are kept for each place in an ensemble.

BLEND = MemberRules(
    most=5, shortlist=None, halvings=6, is_calibrated=True, refit_rounds=1.1, is_packed=True
)
DRIFT_ROUNDS = 0.8  # For a blend, under a split by time.
REFIT_WEIGHT = 5  # As many folds.


def plan(study: StudyFile, data: Dataset) -> TrainingPlan:
    """Fill in all that the study leaves out."""
    spec = study.spec
    models = list(dict.fromkeys(spec.model))
    fixed = constraints.placed(parameters.fixed(spec.params, models), data)
    abilities.check_task(models, data.task)
    metric, direction = objectives.metric(spec, data.task, fixed)
    data_plan = defaults.with_label_size(metric, data.plan(), data)
    chosen = defaults.of(metric, fixed, data)
    if spec.search.algorithm == "none" and len(models) > 1:
        raise InputError('model: the algorithm "none" trains one booster. Name one.')

    optional = optional_kinds.of(spec, data, metric)
    space = space_choice.choose(spec, fixed, optional, metric, chosen.defaults, data)
    searched = search_plan.space(study, space.dimensions)
    of_parameters = space.without_features(searched.space)
    fixed |= {model: {} for model in optional}
    training = Training(
        data=data_plan,
        task=data.task,
        boosters=parameters.plans(fixed, of_parameters, is_own=not space.portfolio),
        defaults=chosen.defaults,
        log_labels=chosen.log_labels,
        relative_to=chosen.relative_to,
        optional=optional,
    )
    search = search_plan.search(spec, PACED_ROUNDS if space.is_paced else DEFAULT_ROUNDS)
    start = search_plan.start(study, searched, space.start_fill)
    refit = _refits(spec, data, space.is_paced)
    return TrainingPlan(
        training=training,
        class_weights=defaults.class_weights(fixed, data),
        params=spec.params,
        metric=metric,
        direction=direction,
        space=searched.space,
        forbid=searched.forbid,
        search=search,
        start=start.configs,
        start_from=start.earlier_study,
        portfolio=space.portfolio,
        paced=space.is_paced,
        blend=blend_choice.is_blend(spec),
        ensemble=_ensemble_size(spec),
        promotion=_promotion(spec, data_plan, space.is_paced),
        members=_member_rules(spec, data_plan),
        refit=refit,
        refit_weight=0 if refit else _refit_weight(spec, data),
        costs=spec.final.costs,
        speed=spec.final.speed if blend_choice.is_blend(spec) else "best",
        max_latency_ms=spec.final.max_latency_ms,
    )


def check(plan: TrainingPlan, study: StudyFile, data: Dataset) -> None:
    """Refuse now what would fail, or mislead, in a job."""
    training = plan.training
    if plan.costs and training.task != "binary":
        raise InputError(f"final.costs: the task is {training.task}, and not binary. Remove it.")
    if plan.max_latency_ms and not plan.blend:
        raise InputError('final.max_latency_ms: it needs a blend. Set final.ensemble to "auto".')
    if study.spec.final.speed == "fast" and not plan.blend:
        raise InputError('final.speed: "fast" needs a blend. Set final.ensemble to "auto".')
    problem = next(idle_parameters.problems(training, own_space=not plan.portfolio), None)
    if problem:
        raise InputError(problem)
    abilities.check(plan, data)
    constraints.check(training, plan.space, data)
    objectives.check_labels(plan, data, study.folder)
    hardware.check(plan, study.spec.resources)
    # A built-in space is known to be valid, and a probe would import the library.
    if not plan.portfolio:
        parameters.probe(training, plan.space, data.train)
    elif plan.params:
        parameters.probe(training, {}, data.train)


def _ensemble_size(spec: Spec) -> int:
    return 1 if spec.final.ensemble == "auto" else spec.final.ensemble


def _promotion(spec: Spec, data: DataPlan, is_paced: bool) -> Promotion:
    if blend_choice.is_blend(spec):
        return "rows" if data.parts else "folds"
    if spec.search.algorithm == "auto" and data.parts:
        return "rows"
    return "rate" if is_paced else "rounds"


def _member_rules(spec: Spec, data: DataPlan) -> MemberRules:
    if not blend_choice.is_blend(spec):
        most = _ensemble_size(spec)
        return MemberRules(most=most, shortlist=1 if most == 1 else SHORTLIST_PER_MEMBER * most)
    rules = BLEND
    if data.parts:  # All its jobs are scored on the same rows, and few selections run.
        rules = rules.model_copy(update={"shortlist": SHORTLIST_PER_MEMBER * rules.most})
    may_drift = data.apart == "times" or data.ordered or (spec.data and spec.data.time)
    return rules.model_copy(update={"drift_rounds": DRIFT_ROUNDS}) if may_drift else rules


def _refits(spec: Spec, data: Dataset, is_paced: bool) -> bool:
    """Return whether members ship only as models of all rows.

    By default, the model is to learn from the rows that coord held out, the latest above all.
    """
    if "refit" in spec.final.model_fields_set:
        return spec.final.refit
    is_blend = blend_choice.is_blend(spec)
    if not spec.data or spec.data.valid or (spec.resources.actors > 1 and not is_blend):
        return False
    if data.periods:
        return True
    if data.train.fold is not None:
        return False
    is_one_paced_model = is_paced and spec.final.ensemble == 1
    return (is_blend or is_one_paced_model) and data.is_quick_to_refit(MOST_REFIT_CELLS)


def _refit_weight(spec: Spec, data: Dataset) -> int:
    """Return how many folds a refit counts for if it ships beside them, or 0 if none does."""
    if not blend_choice.is_blend(spec) or "refit" in spec.final.model_fields_set:
        return 0
    if data.parts:  # There, the time goes to more of train's rows.
        return 0
    has_own_valid = spec.data is not None and bool(spec.data.valid)
    return REFIT_WEIGHT if data.train.fold is not None or not has_own_valid else 0
