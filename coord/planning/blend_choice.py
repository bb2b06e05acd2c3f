"""Whether a study's model is a blend, and what that asks of the loading of its table."""

from coord.data.encoded_data import Dataset
from coord.data.loading.wishes import Wishes
from coord.schema import Spec


def is_blend(spec: Spec) -> bool:
    """Return whether the study asks for a blend, or leaves the model to coord."""
    if "ensemble" in spec.final.model_fields_set:
        return spec.final.ensemble == "auto"
    chooses_model = (
        "model" in spec.model_fields_set
        or "algorithm" in spec.search.model_fields_set
        or bool(spec.params)
        or spec.space is not None
    )
    # A fold's job has only one actor.
    return spec.data is not None and not chooses_model and spec.resources.actors == 1


def wishes(spec: Spec) -> Wishes:
    """Return how the study's table is to be loaded."""
    asks_for_blend = spec.final.ensemble == "auto"
    dense_key = 'final.ensemble "auto"' if asks_for_blend else None
    return Wishes(prefers_folds=is_blend(spec), dense_key=dense_key)


def fitted_to(spec: Spec, data: Dataset) -> Spec:
    """Return the study, with one model in place of a blend that its table cannot have."""
    if not is_blend(spec) or data.can_generate_features():
        return spec
    return spec.model_copy(update={"final": spec.final.model_copy(update={"ensemble": 1})})
