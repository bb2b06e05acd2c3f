"""The Python API: submit a study, find one, and follow it."""

from coord.client.study import Study
from coord.client.submitting import load_study, opened, start, submit, summaries
