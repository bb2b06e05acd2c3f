"""The kinds that join a default blend wherever the workers have their library.

They are in the plan whatever the client has installed, so that does not change a signature.
"""

from coord import boosters
from coord.boosters.kinds import Kind
from coord.data.encoded_data import Dataset
from coord.metrics import aims
from coord.planning import blend_choice, spaces
from coord.schema import BOOSTERS, MODEL, BoosterName, Dimensions, Spec
from coord.schema.recipes import PREFIX


def of(spec: Spec, data: Dataset, metric: str) -> list[BoosterName]:
    """Return those that suit the metric and the table, unless the study says what to train."""
    says_what_to_train = (
        "model" in spec.model_fields_set
        or spec.search.algorithm != "auto"
        or spec.params
        or spec.space is not None
    )
    if says_what_to_train or not blend_choice.is_blend(spec):
        return []
    aim = aims.of(metric)
    if aim and aim.kind != "mean":  # They have only their default objectives.
        return []
    return [name for name in BOOSTERS if _joins(boosters.kind(name), data)]


def _joins(kind: Kind, data: Dataset) -> bool:
    if not kind.optional or data.task not in kind.objectives.by_task:
        return False
    if data.train.margin is not None and not kind.takes_margins:
        return False
    if data.train.is_sparse:
        return kind.takes_sparse
    return kind.takes_batches or not data.parts


def added_to(space: Dimensions, models: spaces.Models, optional: spaces.Models) -> Dimensions:
    """Return the default kind's space with theirs. Its dimensions keep their plain names."""
    if not optional:
        return space
    joined = {}
    for name, dimension in space.items():
        when = {} if name.startswith(PREFIX) else {MODEL: models}
        joined[name] = dimension.model_copy(update={"when": dimension.when | when})
    for model in optional:
        for name, dimension in boosters.spaces(model).plain({}).items():
            joined[f"{model}.{name}"] = dimension.model_copy(update={"when": {MODEL: [model]}})
    return spaces.with_models(joined, [*models, *optional])
