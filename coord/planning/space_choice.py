"""Choose the space that a study of a table searches: its own, or one of the built-in ones."""

from dataclasses import dataclass, field, replace

from coord.boosters.shapes import Shape
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.planning import blend_choice, blend_space, defaults, optional_kinds, spaces
from coord.schema import BoosterName, ByBooster, Config, Dimensions, Spec
from coord.schema.recipes import PREFIX


@dataclass(frozen=True)
class ChosenSpace:
    dimensions: Dimensions
    portfolio: list[Config] = field(default_factory=list)  # Only a built-in space has one.
    is_paced: bool = False  # It is scaled to the table, and the search sets its learning rates.

    @property
    def start_fill(self) -> Config:
        """The values for the dimensions that a user's starting configuration leaves out."""
        if not self.is_paced:
            return {}
        return next((config for config in self.portfolio if config), {})

    def without_features(self, searched: Dimensions) -> Dimensions:
        """Return the dimensions that must be parameters. Only a paced space has features."""
        if not self.is_paced:
            return searched
        return {name: searched[name] for name in searched if not name.startswith(PREFIX)}


def choose(
    spec: Spec,
    fixed: ByBooster,
    optional: list[BoosterName],
    metric: str,
    chosen: ByBooster,
    data: Dataset,
) -> ChosenSpace:
    """Return the space to search. One of the user's that equals a built-in one is that one.

    `fixed` is what the study's `params` sets, and `chosen` is coord's defaults for its metric.
    """
    models = list(fixed)
    given = None if spec.space is None else spaces.with_models(spec.space, models)
    if spec.search.ignore or spec.search.forbid:
        if given is None:
            key = "ignore" if spec.search.ignore else "forbid"
            raise InputError(f"search.{key}: it needs a space of your own. Fix values in params.")
        return ChosenSpace(given)
    if spec.search.algorithm == "auto":
        scaled = _scaled(spec, fixed, optional, metric, chosen, data)
        if given is None or given == scaled.dimensions:
            return scaled
    plain = spaces.built_in(fixed, data.plan())
    if given is None or given == plain:
        return ChosenSpace(plain, spaces.portfolio(models, plain))
    return ChosenSpace(given)


def _scaled(
    spec: Spec,
    fixed: ByBooster,
    optional: list[BoosterName],
    metric: str,
    chosen: ByBooster,
    data: Dataset,
) -> ChosenSpace:
    """Return the built-in space of `auto`. Finding the table's shape reads all of train."""
    models = list(fixed)
    objectives = {
        model: defaults.objectives(metric, model, chosen.get(model, {}), data) for model in models
    }
    shape = Shape.of(data.plan(), data.train)
    # Linear leaves suit only the default objective.
    has_other_objective = any("objective" in params for params in chosen.values())
    if has_other_objective or not data.suits_linear_leaves():
        shape = replace(shape, allows_linear_leaves=False)
    if blend_choice.is_blend(spec):
        dimensions = blend_space.space(spec, fixed, shape, data, objectives)
        dimensions = optional_kinds.added_to(dimensions, models, optional)
        portfolio = blend_space.portfolio(models, optional, dimensions, data, objectives)
    else:
        dimensions = spaces.scaled(fixed, shape, objectives)
        portfolio = spaces.scaled_portfolio(models, dimensions, len(data.train.y), objectives)
    return ChosenSpace(dimensions, portfolio, is_paced=True)
