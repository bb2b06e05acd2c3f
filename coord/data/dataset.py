"""A study's `data` section, read, checked, split and encoded in this process."""

from pathlib import Path

from coord.data import labels, magnitudes, monotone, tables
from coord.data.encoded_data import Dataset
from coord.data.large import sizing, sources
from coord.data.loading import in_memory, pipeline, sparse
from coord.data.loading.context import Context
from coord.data.readers import libsvm
from coord.data.readers import sparse as sparse_reader
from coord.data.readers.request import Request
from coord.schema import Data, StudyFile


def load(study: StudyFile, data: Data, prefers_folds: bool) -> Dataset:
    """Load the tables. `prefers_folds` counts where the study names no way to validate."""
    context = Context(study, data)
    if sparse.applies(study, data):
        return pipeline.load(context, sparse.SparseTables(context))
    return pipeline.load(context, in_memory.TablesInMemory(context, prefers_folds))


def identity(study: StudyFile, prefers_folds: bool) -> str:
    """Return text that is equal for two studies in one folder whose data would load the same."""
    spec = study.spec
    is_split_given = spec.data and spec.data.valid and not spec.data.folds
    may_choose_folds = spec.data is not None and in_memory.may_choose_folds(spec.data)
    return repr(
        (
            spec.data,
            spec.task or labels.implied(spec),
            labels.wants_the_rarer(spec),
            None if is_split_given else spec.search.seed,
            prefers_folds and may_choose_folds,
            magnitudes.has_32_bits(spec),
            monotone.written(spec),
        )
    )


def last_column(table: str, request: Request) -> str:
    """Name a table's last column, without reading a large one. `request` learns of its format."""
    if sparse_reader.is_wide(table, Path(), request.given):
        request.own_label = libsvm.LABEL
        return libsvm.LABEL
    files = sources.listed(table, Path())
    if files and sizing.are_large(files):
        return files[0].column_names(request)[-1]
    return str(tables.read(table, request=request).column_names[-1])
