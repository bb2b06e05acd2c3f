"""The types that cross a border: a study as written, its plan, and its events."""

from coord.schema.booster_names import BOOSTERS, DEFAULT_BOOSTER, BoosterName, ByBooster
from coord.schema.dimension import Dimension
from coord.schema.events import Event, History
from coord.schema.jobs import BaselineJob, Job, Origin, RefitJob, SelectionJob, TrialJob
from coord.schema.notes import Note, warning
from coord.schema.plan import (
    ACTORS,
    MODEL,
    DataPlan,
    Plan,
    Settings,
    Training,
    TrainingPlan,
)
from coord.schema.record import Amounts, Config, Record, require_format
from coord.schema.results import ModelResult, RefitResult, Result, TrialResult
from coord.schema.space_rules import Dimensions
from coord.schema.spec import Data, Spec, Task
from coord.schema.specfile import StudyFile
