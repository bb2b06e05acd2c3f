"""Take every decision about a study's tables, from what their source tells of them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from coord.base import progress
from coord.data import cell_types, labels, monotone, tables, validation
from coord.data.encoded_data import Apart, Dataset
from coord.data.encoding import Encoding
from coord.data.inspection.findings import Inspection
from coord.data.inspection.sample import Sample
from coord.data.labels import LabelCells
from coord.data.loading import fitting
from coord.data.loading.context import Context, GivenTable
from coord.data.loading.source import Decisions, EncodedTrain, Source
from coord.data.overlap import Overlap
from coord.data.readers import dates
from coord.data.roles import Roles
from coord.data.validation import Split
from coord.errors import InputError, listed, located, quoted
from coord.metrics.scoring import fold_slices
from coord.schema import Data, Note, Task
from coord.storage import Matrix


def load(context: Context, source: Source) -> Dataset:
    with progress.step("Checking the columns"):
        decisions = _decide(context, source)
    with progress.step("Encoding the rows"):
        split, groups_and_times = _split(context, source, decisions)
        encoded = source.encode_train(decisions, split)
        decisions = replace(decisions, encoding=encoded.encoding)
        overlap = _overlap(context, source, decisions, groups_and_times)
        valid = _held_out_sets(context.data, encoded)
        for table in _other_tables(context.data, taken=list(valid)):
            valid[table.set_name] = source.encode_other(table, decisions, overlap)
        test = valid.pop("test", None)
        _check_classes(context.data, encoded, valid)
    dataset = Dataset(
        encoding=encoded.encoding,
        task=decisions.task,
        train=encoded.train,
        valid=valid,
        test=test,
        notes=context.notes,
        format=context.format,
        split=split.way,
        ordered=bool(split.periods) and split.fold is not None,
        raw=context.raw,
        spans=split.spans,
        periods=split.periods,
        apart=_kept_apart(context.data, decisions),
        chosen=decisions.findings.keys,
    )
    return source.completed(dataset)


def _decide(context: Context, source: Source) -> Decisions:
    """Settle the task, the features, and which rows must stay together."""
    roles = source.read_train()
    label_cells = _labelled_cells(context, source, roles)
    task, encoding = _understand_label(context, roles, label_cells)
    drawn = source.draw(roles, encoding)
    present = set(drawn.table.column_names)
    names = [name for name in drawn.roles.inspected_columns(context.data) if name in present]
    has_classes = encoding.label.categories is not None
    is_ranking = task == "ranking"
    with progress.step("Checking for leaks"), context.train.blamed():
        y = encoding.labels(drawn.table)
        sample = Sample.of(drawn.table.select(names), y, has_classes, drawn.of_rows)
        data = _keeping_constrained(context, drawn.roles)
        findings = Inspection(sample, data, drawn.roles, is_ranking).findings()
        minds_copies = data.split == "auto" and not is_ranking
        has_copies = minds_copies and source.has_copies(sample, findings)
    context.notes.extend(findings.notes)
    return Decisions(task, encoding, label_cells.kept_marks, findings, has_copies)


def _labelled_cells(context: Context, source: Source, roles: Roles) -> LabelCells:
    """Have the source leave out train's rows that have no label, and return the others' labels."""
    label = source.label_cells(roles.label)
    with context.train.blamed():
        marks = [] if label.kept_marks else labels.spelt_as_missing(label, context.study.spec)
        if marks:
            label = replace(label, kept_marks=marks)
            if label.name not in context.data.categorical:
                note = f"The label {listed(marks)} is a class. data.missing overrules that."
                context.notes.append(Note(note))
        is_labelled = np.asarray(cell_types.cleaned(label.cells, label.kept_marks).is_valid())
        labelled = label.filter(is_labelled)
        context.report_unlabelled(context.train, label.name, label.rows - labelled.rows, label.rows)
    source.keep_labelled(roles, is_labelled)
    return labelled


def _understand_label(context: Context, roles: Roles, cells: LabelCells) -> tuple[Task, Encoding]:
    """Return the task, and an encoding that has the label and no features yet."""
    spec, request = context.study.spec, context.request
    with context.train.blamed("data.label"):
        asked, wants_classes = labels.implied(spec)
        if wants_classes is None and request.own_group:
            asked = asked or "ranking"
        if wants_classes is None and roles.label in request.codes:
            wants_classes = True
        merge = partial(fitting.with_one_spelling, context)
        label, task = labels.understand(cells, asked, wants_classes, merge)
    with located("data.positive"):
        positive = context.data.positive
        if task == "binary" and labels.wants_the_rarer(spec):
            positive = labels.rarer(label, cells)
        label = labels.with_positive(label, task, positive)
    roles.check(task, len(label.categories or ()))
    return task, Encoding(
        features=[],
        label=label,
        missing=_with_iso_dates(request.missing),
        missing_in={name: _with_iso_dates(marks) for name, marks in request.missing_in.items()},
        margin=context.data.margin,
        is_strict=True,
        meanings=dict(sorted(request.meanings.items())),
    )


def _with_iso_dates(marks: list[str]) -> list[str]:
    """Return the marks of data.missing, with each date also spelt as a package reads it."""
    if not marks:
        return marks
    stamps = dates.stamps(pa.array(marks))["year-first"].drop_null()
    return list(dict.fromkeys([*marks, *map(str, stamps.to_pylist())]))


def _keeping_constrained(context: Context, roles: Roles) -> Data:
    """Add to data.keep each column with a monotone constraint, which is meant to be a feature."""
    data = context.data
    constrained = monotone.columns(context.study.spec, roles.features) - set(data.keep)
    return data.model_copy(update={"keep": [*data.keep, *sorted(constrained)]})


def _split(context: Context, source: Source, decisions: Decisions) -> tuple[Split, pa.Table]:
    """Split train. Also return its groups and times, to which the other sets are compared."""
    rows = source.to_split(decisions)
    with context.train.blamed(context.split_key):
        split = validation.split(rows, context.data, decisions.roles, context.seed)
    context.notes.extend(split.notes)
    if decisions.task == "ranking":  # Its queries are its clusters.
        split = replace(split, cluster=None)
    return split, rows.table.select(decisions.roles.splitting_columns)


def _overlap(
    context: Context, source: Source, decisions: Decisions, groups_and_times: pa.Table
) -> Overlap | None:
    if not context.checks_overlap:
        return None
    prints = source.fingerprints()
    prints.sort()
    return Overlap(decisions.findings, decisions.has_copies, prints, groups_and_times)


def _held_out_sets(data: Data, encoded: EncodedTrain) -> dict[str, Matrix]:
    """Return the validation set that comes out of train, if there is one."""
    if encoded.train.fold is not None:
        name = "folds" if data.valid else "valid"
        return {name: validation.by_fold(encoded.train)}
    return {"valid": encoded.held_out} if encoded.held_out else {}


def _other_tables(data: Data, taken: list[str]) -> Iterator[GivenTable]:
    for name, source in data.valid.items():
        if name in ("train", "test", *taken):
            raise InputError(f"data.valid: the name {quoted(name)} is taken. Use another.")
        yield GivenTable(name, source)
    if data.test:
        yield GivenTable("test", data.test)


def _check_classes(data: Data, encoded: EncodedTrain, valid: dict[str, Matrix]) -> None:
    """Refuse a first validation set, or a fold of it, whose classes cannot rank models."""
    label = encoded.encoding.label
    if label.categories is None:
        return
    name, rows = next(iter(valid.items()))
    where = "data.folds: a fold"
    if encoded.train.fold is None:
        where = f"data.valid: {tables.name_of(data.valid.get(name, 'the split'))}"
    for fold in fold_slices(rows):
        labels.check_classes(label, encoded.train, rows.labels().take(fold), where)


def _kept_apart(data: Data, decisions: Decisions) -> Apart | None:
    """Say what coord's own split keeps apart."""
    if decisions.task == "ranking" or not validation.is_left_to_coord(data):
        return None
    if decisions.roles.time:
        return "times"
    return "groups" if decisions.roles.group else None
