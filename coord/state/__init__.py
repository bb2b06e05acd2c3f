"""What is known of a study: the fold of its journal, and views of that."""

from coord.state.fold import FINAL, StudyPhase, StudyState
from coord.state.jobs import JobPhase, JobState
