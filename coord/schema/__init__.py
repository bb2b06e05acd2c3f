"""The types that cross a border: a study as written, its plan, and its events."""

from coord.schema.events import Event, History, Job, Origin, Result
from coord.schema.notes import Note, warning
from coord.schema.plan import (
    ACTORS,
    MODEL,
    BlendPlan,
    DataPlan,
    Plan,
    Settings,
    Training,
    TrainingPlan,
)
from coord.schema.record import Amounts, Config, Record, require_format
from coord.schema.space_rules import Dimensions
from coord.schema.spec import BOOSTERS, BoosterName, ByBooster, Data, Dimension, Spec, Task
from coord.schema.specfile import StudyFile
