"""A study's `data` section, read, checked, split and encoded in this process."""

from coord.base import progress
from coord.data import labels, monotone
from coord.data.encoded_data import Dataset
from coord.data.loading import sparse
from coord.data.loading.decisions import has_32_bits
from coord.data.loading.in_memory import InMemory, may_bag
from coord.schema import Data, StudyFile


def identity(study: StudyFile, prefers_folds: bool | None = None) -> str:
    """Equal for two studies in one folder whose data would load the same."""
    spec = study.spec
    seed = None if spec.data and spec.data.valid and not spec.data.folds else spec.search.seed
    task = spec.task or labels.implied(spec), labels.wants_the_rarer(spec)
    return repr((spec.data, task, seed, may_bag(study), has_32_bits(study), monotone.written(spec)))


def load(
    study: StudyFile, data: Data, prefers_folds: bool | None = None, is_modern: bool = True
) -> Dataset:
    """Unless it `is_modern`, no feature gets an origin, and free text is a category."""
    if is_modern and sparse.applies(study, data):
        return sparse.Loading(study, data).dataset()
    with progress.step("Checking the columns"):
        loading = InMemory(study, data, is_modern)
    with progress.step("Encoding the rows"):
        return loading.dataset()
