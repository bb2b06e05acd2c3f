"""What is known of a study: the fold of its journal, and views of that."""

from coord.state.fold import StudyPhase, StudyState
from coord.state.jobs import JobPhase, JobState, RefitState, SelectionState, TrialState
from coord.state.trials import Trial
