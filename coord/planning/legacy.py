"""The plans that releases without fingerprints gave a study, by which its file still finds it.

A study that has a fingerprint is found by that, whatever the defaults become.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from coord import metrics
from coord.data import dataset
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.planning import booster_plan
from coord.schema import Plan, StudyFile, TrainingPlan
from coord.schema.spec import BOOSTERS, Final

_METHOD = "monotone_constraints_method"


def plans(study: StudyFile, data: Dataset, plan: Plan) -> Iterator[tuple[Plan, Dataset]]:
    """Those that came before today's `plan`, the newest first, each with its data."""
    today = study.spec
    if today.final.ensemble == "auto":
        return
    # The defaults were one model, of the first booster.
    written = today.final.model_dump(exclude_unset=True)
    final = Final(ensemble=1, refit=False).model_copy(update=written)
    model = today.model if "model" in today.model_fields_set else [BOOSTERS[0]]
    last = today.model_copy(update={"model": model, "final": final})
    if today.data:
        # One model had a holdout, where a blend has folds. A table was taken as it came.
        with suppress(InputError):
            data = dataset.load(replace(study, spec=last), today.data, is_modern=False)
    # Before that, a date was one feature, and no objective chose a metric.
    first = last.model_copy(update={"metric": today.metric or metrics.names_for(data.task)[0]})
    for spec, rows in (last, data), (first, _without_date_parts(data)):
        # And before that, `auto` had the plain space.
        was_plain = spec.space is None and not spec.search.start
        for may_scale in [True, False] if was_plain else [True]:
            with suppress(InputError):  # Then it could not have been submitted.
                yield _plain(booster_plan.plan(replace(study, spec=spec), rows, may_scale)), rows
        if _METHOD in str(spec.params) and isinstance(plan, TrainingPlan):
            with suppress(InputError):
                yield _plain(_as_with_any_method(replace(study, spec=spec), rows, plan)), rows


def _plain(plan: TrainingPlan) -> TrainingPlan:
    """The metric and the classes had no say in how a booster trained."""
    cleared = {"defaults": {}, "log_labels": False, "relative_to": 0}
    training = plan.training.model_copy(update=cleared)
    return plan.model_copy(update={"training": training, "class_weights": []})


def _as_with_any_method(study: StudyFile, rows: Dataset, plan: TrainingPlan) -> TrainingPlan:
    """The space once took no notice of that parameter."""
    params = {key: value for key, value in study.spec.params.items() if _METHOD not in key}
    spec = study.spec.model_copy(update={"params": params})
    wider = booster_plan.plan(replace(study, spec=spec), rows)
    each = {
        name: one.model_copy(update={"params": plan.training.boosters[name].params})
        for name, one in wider.training.boosters.items()
    }
    training = wider.training.model_copy(update={"boosters": each})
    return wider.model_copy(update={"params": plan.params, "training": training})


def _without_date_parts(data: Dataset) -> Dataset:
    own = [column for column in data.encoding.features if not column.part]
    if own == data.encoding.features:
        return data
    encoding = data.encoding.model_copy(update={"features": own})
    sets = {"train": data.train, "test": data.test, **data.valid}
    cut = {name: replace(rows, x=rows.x[:, : len(own)]) for name, rows in sets.items() if rows}
    train, test = cut.pop("train"), cut.pop("test", None)
    return replace(data, encoding=encoding, train=train, valid=cut, test=test)
