"""The source for a large table, which learns of its rows by passes over its pieces."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from coord.data import cell_types, fills, free_text, magnitudes, totals
from coord.data.cell_types import Cells
from coord.data.encoded_data import Dataset
from coord.data.encoding import Encoding, unseen_warning
from coord.data.inspection import sample
from coord.data.inspection.findings import Findings
from coord.data.inspection.sample import Sample
from coord.data.labels import LabelCells
from coord.data.large import categories, fates, inspecting, label_profile, sizing, texts
from coord.data.large.categories import Categories
from coord.data.large.gathering import Gathered, WrittenSet
from coord.data.large.label_profile import LabelProfile
from coord.data.large.orders import Encode, Encoded
from coord.data.large.passes import Passes
from coord.data.large.pieces import Pieces
from coord.data.large.sources import Unsuited
from coord.data.large.writing import Writer
from coord.data.loading import fitting, pipeline
from coord.data.loading.context import Context, GivenTable
from coord.data.loading.source import Decisions, Drawn, EncodedTrain
from coord.data.overlap import Overlap
from coord.data.readers.request import Request
from coord.data.roles import Roles
from coord.data.validation import Split, ToSplit
from coord.errors import located, quoted
from coord.schema import Note, StudyFile
from coord.schema.plan import Parts
from coord.storage import Matrix, hashes, parts


def encode(order: Encode, passes: Passes) -> Encoded:
    """Encode the order's tables. Their parts and their samples are then in the store."""
    spec = order.spec
    assert spec.data
    context = Context(StudyFile(spec, "", Path()), spec.data)
    dataset = pipeline.load(context, LargeTables(context, order, passes))
    dataset.upload(dataset.plan(), passes.desk.store)
    return Encoded.of(dataset)


class LargeTables:
    """A `Source` whose rows stay in their files. It gives samples of the sets that it encodes."""

    _train: Pieces
    _labels: LabelProfile
    _is_class: np.ndarray  # For each value of `_labels`: whether it is a label, and not a gap.
    _is_labelled: np.ndarray  # For each row.
    _groups_and_times: pa.Table
    _gathered_train: Gathered

    def __init__(self, context: Context, order: Encode, passes: Passes) -> None:
        self._context = context
        self._order = order
        self._passes = passes
        self._sets: dict[str, WrittenSet] = {}
        self._other_tables = 0

    def read_train(self) -> Roles:
        context = self._context
        self._train = self._open("train", context.train, context.request)
        if context.request.own_group:
            raise Unsuited("its rows are in queries")
        return Roles.of(context.data, self._train.empty(), context.request)

    def label_cells(self, label: str) -> LabelCells:
        context = self._context
        with context.train.blamed():
            sizing.require_room_to_split(self._train.rows)
            if not len(self._train):
                context.report_unlabelled(context.train, label, unlabelled=0, rows=0)
            self._labels = label_profile.read(self._passes, self._train, label)
        return LabelCells(label, self._labels.values, self._labels.repeats)

    def keep_labelled(self, roles: Roles, is_labelled: np.ndarray) -> None:
        self._is_class = is_labelled
        self._is_labelled = self._labels.by_row(is_labelled)
        cells = self._labels.values.filter(is_labelled)
        with self._context.train.blamed("data.label"):
            # The pipeline checks this too, but it cannot tell the row of an odd cell.
            if cell_types.cells_of(roles.label, cells) == "text":
                first_rows = self._labels.first_rows(is_labelled)[is_labelled]
                cell_types.check_text(roles.label, cells, first_rows)

    def draw(self, roles: Roles, encoding: Encoding) -> Drawn:
        """Draw the rows that would be drawn if the table were in memory."""
        labelled = np.flatnonzero(self._is_labelled)
        places = labelled[sample.places(len(labelled), len(roles.features))]
        rows = len(labelled)
        del labelled  # It takes 8 bytes a row.
        names = [*roles.inspected_columns(self._context.data), roles.label]
        with self._context.train.blamed():
            step = "sample", "Checking for leaks"
            table = inspecting.sample(self._passes, self._train, names, places, *step)
        return Drawn(table, roles, rows)

    def has_copies(self, sample: Sample, findings: Findings) -> bool:
        return sample.has_copies(findings.roles.features)

    def to_split(self, decisions: Decisions) -> ToSplit:
        roles = decisions.roles
        class_of_value = np.zeros(len(self._is_class), dtype=np.int16)
        labels = pa.table({roles.label: self._labels.values.filter(self._is_class)})
        class_of_value[self._is_class] = decisions.classes(labels)
        classes = self._labels.by_row(class_of_value)[self._is_labelled]
        del self._labels
        hashed = roles.features if decisions.has_copies else []
        with self._context.train.blamed():
            self._groups_and_times, prints = inspecting.for_the_split(
                self._passes, self._train, roles.splitting_columns, hashed, self._is_labelled
            )
        return ToSplit(self._groups_and_times, classes, prints)

    def encode_train(self, decisions: Decisions, split: Split) -> EncodedTrain:
        fates.write(self._train, self._is_labelled, split)
        sizes = {"train": int(np.count_nonzero(self._is_labelled))}
        if split.is_valid is not None:
            sizes["valid"] = int(np.count_nonzero(split.is_valid))
            sizes["train"] -= sizes["valid"]
        with self._context.train.blamed():
            decisions = replace(decisions, encoding=self._fit(decisions, split))
            gathered = self._write(self._train, decisions, list(sizes.values()), is_stored=True)
        self._gathered_train = gathered
        self._sets = dict(zip(sizes, gathered.sets, strict=True))
        train = self._sets["train"]
        drawn = train.random_rows(decisions.encoding)
        encoding = fills.for_dense(decisions.encoding, drawn.x, drawn.y, train.gaps, train.rows)
        held_out = self._sets["valid"].sample(encoding) if "valid" in sizes else None
        return EncodedTrain(encoding, train.sample(encoding), held_out)

    def fingerprints(self) -> np.ndarray:
        prints = np.concatenate(self._gathered_train.prints)
        self._gathered_train.prints.clear()
        return prints

    def encode_other(
        self, table: GivenTable, decisions: Decisions, overlap: Overlap | None
    ) -> Matrix:
        context, roles = self._context, decisions.roles
        # Only the sets that a model is trained on or scored on in full need parts.
        is_stored = table.set_name == "test" or self._other_tables == 0
        request = context.request_like_train(decisions.encoding, roles, self._groups_and_times)
        pieces = self._open(f"set{self._other_tables}", table, request)
        self._other_tables += 1
        with table.blamed():
            roles.require_label(pieces.names)
            gathered = self._write(pieces, decisions, [pieces.rows], is_stored)
            context.report_unlabelled(table, roles.label, gathered.unlabelled, pieces.rows)
            if gathered.unseen:
                context.notes.append(unseen_warning(table.key, gathered.unseen))
            if overlap:
                prints = np.concatenate(gathered.prints)
                is_counted = overlap.counted(table.key, prints, gathered.columns, context.notes)
                if not is_counted.all():
                    fates.write_counted(pieces, is_counted, list(map(len, gathered.prints)))
                    sizes = [int(is_counted.sum())]
                    gathered = self._write(pieces, decisions, sizes, is_stored, is_masked=True)
        [written] = gathered.sets
        self._sets[table.set_name] = written
        return written.sample(decisions.encoding)

    def completed(self, dataset: Dataset) -> Dataset:
        notes = list(dataset.notes)
        for name, sampled in dataset.valid.items():
            rows = self._sets[name].rows
            if len(sampled.y) < rows:
                share = f"{len(sampled.y):,} of its {rows:,} rows"
                notes.append(Note(f"The set {quoted(name)} is scored on {share}, at random."))
        return replace(
            dataset,
            notes=notes,
            gaps=self._gathered_train.gaps,
            parts=self._list_parts(dataset),
            class_counts={name: written.class_counts for name, written in self._sets.items()},
        )

    def _open(self, tag: str, table: GivenTable, request: Request) -> Pieces:
        files = self._order.sources[table.source]
        with located(table.key):
            pieces = Pieces(self._passes, tag, table.name, files, request, self._order.cells)
        self._context.record_hash(table, request)
        return pieces

    def _fit(self, decisions: Decisions, split: Split) -> Encoding:
        """Fit the features on each column's distinct cells, and any free text on some rows."""
        context, names = self._context, decisions.roles.features
        found = categories.read(self._passes, self._train, names, context.categorical)
        kinds = fitting.cell_kinds(context, found.cells(), names, found.first_rows())
        first_batch = next(self._train.batches(0))
        free = [name for name in names if self._is_free_text(name, kinds[name], found, first_batch)]
        is_trained = self._is_labelled.copy()
        if split.is_valid is not None:
            is_trained[self._is_labelled] = ~split.is_valid
        fitted = texts.fit(context, self._passes, self._train, decisions, free, is_trained)
        for name in found.distinct.keys() - fitted.keys():
            has_categories = kinds[name] == "text" or name in context.categorical
            if has_categories and found.is_crowded(name):
                raise Unsuited(f"{quoted(name)} has over {categories.MOST:,} categories")
        cells = found.trained_cells()
        encoding = fitting.with_features(context, decisions.encoding, cells, kinds, fitted)
        if magnitudes.has_32_bits(context.study.spec):
            return fitting.count_from_origins(context, encoding, encoding.matrix(first_batch))
        return encoding

    def _is_free_text(self, name: str, kind: Cells, found: Categories, first: pa.Table) -> bool:
        """Say whether a column is declared to be free text, or looks like it."""
        if name in self._context.data.text:
            return True
        if kind != "text" or name in self._context.categorical or name not in found.distinct:
            return False
        filled_rows = self._train.rows * (1 - cell_types.gaps(first[name]) / len(first))
        is_varied = len(found.distinct[name]) >= free_text.LEAST_DISTINCT * filled_rows
        return (found.is_crowded(name) or is_varied) and free_text.is_free(first[name])

    def _write(
        self,
        pieces: Pieces,
        decisions: Decisions,
        sizes: list[int],
        is_stored: bool,
        is_masked: bool = False,
    ) -> Gathered:
        """Encode a table whose sets have about those sizes, and check what takes all its rows."""
        sample_rows = sizing.sample_rows(self._order.cells, decisions.encoding.width)
        writer = Writer(
            pieces=pieces,
            encoding=decisions.encoding,
            roles=decisions.roles,
            kept_marks=decisions.kept_marks,
            sample_shares=[min(1, sample_rows / max(1, size)) for size in sizes],
            seed=self._context.seed,
            is_train=pieces is self._train,
            is_stored=is_stored,
            is_masked=is_masked,
            has_prints=self._context.checks_overlap,
        )
        step = f"{pieces.tag}-counted-rows" if is_masked else f"{pieces.tag}-rows"
        answers = self._passes.run(step, f"Encoding {pieces.name}", writer.write, len(pieces))
        gathered = Gathered(answers, len(sizes))
        totals.refuse_totals(gathered.ending, decisions.roles.label)
        for written in gathered.sets:
            if decisions.roles.weight and written.rows:
                decisions.roles.check_weights(written.weight_ends)
        return gathered

    def _list_parts(self, dataset: Dataset) -> Parts:
        """Store the list of the parts of train, the first validation set and any test set."""
        desk = self._passes.desk
        sets = {"train": self._sets["train"], "valid": self._sets[next(iter(dataset.valid))]}
        if dataset.test:
            sets["test"] = self._sets["test"]
        listing = parts.Listing(sets={name: written.parts for name, written in sets.items()})
        content = listing.model_dump_json().encode()
        desk.store.write(parts.key(desk.folder, parts.LIST), content)
        return Parts(
            folder=desk.folder,
            content=hashes.whole(content),
            sizes={name: written.rows for name, written in sets.items()},
            sampled=len(dataset.train.y),
        )
