"""A study as a report needs it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from coord.data import encoded_data
from coord.errors import CoordError
from coord.model import Model
from coord.state import StudyState
from coord.state.views import Summary
from coord.storage import Matrix, Store


@dataclass
class Subject:
    """The journal is enough for a report. The model and the store add to it, if they are there."""

    info: Summary
    state: StudyState
    store: Store
    load_model: Callable[[], Model]

    @property
    def title(self) -> str:
        return self.info.name or self.info.study

    @cached_property
    def model(self) -> Model:
        """The study's model. It raises CoordError, with the reason, if there is none."""
        if not self.info.task:
            raise CoordError("This study trains no booster.")
        return self.load_model()

    @cached_property
    def validation(self) -> Matrix:
        """The rows that the search goes by. It raises CoordError if the store lacks them."""
        return encoded_data.validation(self.state.training_plan.training, self.store)
