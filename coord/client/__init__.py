"""The Python API: submit a study, find one, and follow it."""

from coord.client.opening import load_study, opened, resolve, resolve_file, summaries
from coord.client.study import Study
from coord.client.submitting import start, submit
