"""Take the decisions that a table in memory gets, from what passes over a large one find."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from coord.data import columns, free_text, tables, totals, validation
from coord.data.encoded_data import Dataset
from coord.data.encoding import unseen_warning
from coord.data.inspection import sample
from coord.data.large import inspecting, profiles, sizing, writing
from coord.data.large.orders import Encode, Encoded
from coord.data.large.passes import Passes
from coord.data.large.pieces import Pieces
from coord.data.large.sources import Unsuited
from coord.data.large.writing import Gathered, Writer, Written
from coord.data.loading.decisions import has_32_bits
from coord.data.loading.inspected import Inspected
from coord.data.overlap import Overlap
from coord.data.readers.request import Request
from coord.errors import located, quoted
from coord.schema import Note, StudyFile
from coord.schema.plan import Parts
from coord.storage import hashes, parts


class Encoder(Inspected):
    def __init__(self, order: Encode, passes: Passes) -> None:
        spec = order.spec
        assert spec.data
        super().__init__(StudyFile(spec, "", Path()), spec.data)
        self._order, self._passes, self._desk = order, passes, passes.desk

    def encode(self) -> Encoded:
        """Its parts and its samples are then in the store."""
        data, self._train = self.data, self._pieces("train", "data.train", self.data.train)
        if self.request.own_group:
            raise Unsuited("its rows are in queries")
        self._take_roles(self._train.empty())
        is_labelled, classes = self._labels()
        self._inspect_sample(is_labelled)
        split, counts = self._split(is_labelled, classes)
        self._fit_features()
        with self._about("data.train", data.train):
            gathered = self._written(self._train, counts, is_stored=True)
        sets = dict(zip(("train", "valid"), gathered.sets, strict=False))
        own = sets["train"]
        self._fill_gaps(own.sampled_features(), own.gaps, own.rows, own.array("sample y"))
        overlap = None
        if self._checks_overlap:
            prints = np.concatenate(gathered.prints)
            gathered.prints.clear()
            prints.sort()
            overlap = Overlap(self.findings, prints, self._splitting)
        for place, (name, key, source) in enumerate(self._given({})):
            is_stored = name == "test" or not place
            sets[name] = self._other(f"set{place}", key, source, is_stored, overlap)
        samples = {name: one.sample(self.encoding) for name, one in sets.items()}
        train, test = samples.pop("train"), samples.pop("test", None)
        self._check_classes(train, samples)
        for name in (name for name, rows in samples.items() if len(rows.y) < sets[name].rows):
            some = f"{len(samples[name].y):,} of its {sets[name].rows:,} rows"
            self.notes.append(Note(f"The set {quoted(name)} is scored on {some}, at random."))
        stored = {"train": sets["train"], "valid": sets[next(iter(samples))]}
        stored |= {"test": sets["test"]} if test else {}
        found = Dataset(self.encoding, self.task, train, samples, test, [])
        found = replace(found, parts=self._listed(stored, len(train.y)), apart=self._apart)
        found.upload(found.plan(), self._desk.store)
        return Encoded(
            plan=found.plan(),
            task=self.task,
            notes=[(str(note), note.is_warning) for note in self.notes],
            written=self.format,
            split=split.way,
            gaps=gathered.gaps,
            raw=self.raw,
            periods=split.periods,
            chosen=self.findings.keys,
            class_counts={name: one.class_counts or [one.rows] for name, one in sets.items()},
        )

    def _pieces(self, tag: str, key: str, source: str, request: Request | None = None) -> Pieces:
        request, order = request or self.request, self._order
        with located(key):
            name = tables.name_of(source)
            pieces = Pieces(self._passes, tag, name, order.sources[source], request, order.cells)
        self.raw.append((key, request.digest.hexdigest()))
        return pieces

    def _labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have one, and the classes of those."""
        pieces, source, name = self._train, self.data.train, self.roles.label
        read = partial(profiles.labels, pieces, name)
        with self._about("data.train", source):
            sizing.require_room_to_split(pieces.starts[-1])
            if not len(pieces):
                self._count_unlabelled(0, 0, source)
            answers = self._passes.run("labels", "Reading the labels", read, len(pieces))
            found = profiles.Labels.of(answers)
            self._keep_classes(found.values, repeats := found.repeats)
            is_kept = np.asarray(columns.cleaned(found.values, keep=self.kept).is_valid())
            self._count_unlabelled(int(repeats[~is_kept].sum()), int(repeats.sum()), source)
        with self._about("data.label", source):
            if columns.cells_of(name, cells := found.values.filter(is_kept)) == "text":
                columns.check_text(name, cells, found.first_rows(is_kept)[is_kept])
        self._understand_label(cells, repeats[is_kept])
        classes = np.zeros(len(is_kept), dtype=np.int16)
        classes[is_kept] = self._classes(pa.table({name: cells}))
        is_labelled = found.by_row(is_kept)
        return is_labelled, found.by_row(classes)[is_labelled]

    def _inspect_sample(self, is_labelled: np.ndarray) -> None:
        """The sample has the rows that it would have if the table were in memory."""
        pieces, rows = self._train, int(np.count_nonzero(is_labelled))
        places = np.flatnonzero(is_labelled)[sample.places(rows, len(self.roles.features))]
        names = [*self._inspected_columns, self.roles.label]
        with self._about("data.train", self.data.train):
            some = inspecting.sample(self._passes, pieces, names, places)
        self._inspect(some, rows)

    def _split(
        self, is_labelled: np.ndarray, classes: np.ndarray
    ) -> tuple[validation.Split, list[int]]:
        """With the rows in train, and any that are held out."""
        with self._about("data.train", self.data.train):
            printed = self.roles.features if self.findings.has_copies else []
            self._splitting, prints = inspecting.for_the_split(
                self._passes, self._train, self.roles.splitting_columns, printed, is_labelled
            )
            seed = self.study.spec.search.seed
            _, split = validation.split(
                self._splitting, self.data, self.roles, classes, seed, False, prints
            )
        self.notes += split.notes
        fates = np.full(len(is_labelled), profiles.UNLABELLED, dtype=np.int8)
        fates[is_labelled] = profiles.TRAIN if split.is_valid is None else split.is_valid
        by_row = {profiles.FATES: fates}
        if split.cluster is not None:
            by_row[writing.CLUSTERS] = np.zeros(len(is_labelled), dtype=np.int32)
            by_row[writing.CLUSTERS][is_labelled] = split.cluster
        for piece, (start, end) in enumerate(pairwise(self._train.starts)):
            answer = {name: pa.array(values[start:end]) for name, values in by_row.items()}
            self._desk.put(profiles.FATES, piece, answer)
        if split.is_valid is None:
            return split, [len(classes)]
        held = int(np.count_nonzero(split.is_valid))
        return replace(split, is_valid=None, cluster=None), [len(classes) - held, held]

    def _fit_features(self) -> None:
        pieces, empty, names = self._train, self._train.empty(), self.roles.features
        is_date = pa.types.is_timestamp, pa.types.is_date
        coded = [
            name
            for name in names
            if columns.is_text(cells := empty[name])
            or (name in self.categorical and not pa.types.is_nested(cells.type))
            or any(is_a(cells.type) for is_a in is_date)
        ]
        read = partial(profiles.values, pieces, coded, self.categorical)
        with self._about("data.train", self.data.train):
            answers = self._passes.run(
                "values", "Finding the categories", read, len(pieces) * bool(coded)
            )
            found, crowded = profiles.merged(answers, coded)
            every = {name: found[name]["cell"] if name in found else empty[name] for name in names}
            cells = self._cells(
                every, names, {n: np.asarray(one["row"]) for n, one in found.items()}
            )
            head, rows = next(pieces.batches(0)), pieces.starts[-1]
            for name in coded:
                is_text = cells[name] == "text" and name not in self.categorical
                filled = rows * (1 - columns.gaps(head[name]) / len(head))
                is_varied = name in crowded or len(found[name]) >= free_text.LEAST_DISTINCT * filled
                if is_text and is_varied and free_text.is_free(head[name]):
                    raise Unsuited(f"{quoted(name)} holds free text")
                if name in crowded and (cells[name] == "text" or name in self.categorical):
                    raise Unsuited(
                        f"{quoted(name)} has over {profiles.MOST_CATEGORIES:,} categories"
                    )
            trained = every | {
                name: one["cell"].filter(one["train"]) for name, one in found.items()
            }
            self._amend(features=self._fitted_columns(trained, cells))
            if has_32_bits(self.study):
                self._count_from_origins(self.encoding.matrix(head))

    def _written(
        self, pieces: Pieces, counts: list[int], is_stored: bool, is_masked: bool = False
    ) -> Gathered:
        sampled = sizing.sample_rows(self._order.cells, self.encoding.width)
        shares = [min(1, sampled / max(1, count)) for count in counts]
        writer = Writer(
            pieces,
            self.encoding,
            self.roles,
            self.kept,
            shares,
            is_stored=is_stored,
            has_fates=pieces is self._train,
            has_prints=self._checks_overlap,
            seed=self.study.spec.search.seed,
            is_masked=is_masked,
        )
        step = f"{pieces.tag}-{'counted-rows' if is_masked else 'rows'}"
        answers = self._passes.run(step, f"Encoding {pieces.name}", writer.write, len(pieces))
        gathered = Gathered(answers, len(counts))
        totals.refuse_totals(gathered.ending, self.roles.label)
        for one in gathered.sets:
            if self.roles.weight and one.rows:
                self.roles.weights(pa.table({self.roles.weight: one.array("ends")}))
        return gathered

    def _other(
        self, tag: str, key: str, source: str, is_stored: bool, overlap: Overlap | None
    ) -> Written:
        pieces = self._pieces(tag, key, source, self._other_request(self._splitting))
        with self._about(key, source):
            self._require_label(pieces.names)
            gathered = self._written(pieces, [rows := int(pieces.starts[-1])], is_stored)
            self._count_unlabelled(gathered.unlabelled, rows, source)
            self.notes += [unseen_warning(key, gathered.unseen)] if gathered.unseen else []
            if overlap:
                prints = np.concatenate(gathered.prints)
                is_counted = overlap.counted(key, prints, gathered.columns, self.notes)
                if not is_counted.all():
                    gathered = self._written_again(pieces, gathered, is_counted, is_stored)
        return gathered.sets[0]

    def _written_again(
        self, pieces: Pieces, first: Gathered, is_counted: np.ndarray, is_stored: bool
    ) -> Gathered:
        """With only the rows that count."""
        ends = np.cumsum([len(own) for own in first.prints])
        for piece, own in enumerate(np.split(is_counted, ends[:-1])):
            mask = {writing.COUNTED: pa.array(own)}
            self._desk.put(f"{pieces.tag}-{writing.COUNTED}", piece, mask)
        return self._written(pieces, [int(is_counted.sum())], is_stored, is_masked=True)

    def _listed(self, sets: dict[str, Written], sampled: int) -> Parts:
        listing = parts.Listing(sets={name: one.stored for name, one in sets.items()})
        content = listing.model_dump_json().encode()
        self._desk.store.write(parts.key(self._desk.folder, parts.LIST), content)
        sizes = {name: one.rows for name, one in sets.items()}
        return Parts(
            folder=self._desk.folder, content=hashes.whole(content), sizes=sizes, sampled=sampled
        )
