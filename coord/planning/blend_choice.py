"""Whether a study's model is a blend."""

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
    return spec.data is not None and not chooses_model
