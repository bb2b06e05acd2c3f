"""What a client and a table's job tell each other, through that job's folder in the store."""

import json
from dataclasses import replace
from typing import NamedTuple, Self

from coord.data import encoded_data
from coord.data.encoded_data import Dataset
from coord.data.large.sources import Source
from coord.schema import Config, DataPlan, Note, Record, Training, require_format, warning
from coord.schema.spec import Format, Spec, Task
from coord.storage import Damaged, Store, parts
from coord.upgrade import table_jobs

FORMAT = 2


class StoredNote(NamedTuple):
    text: str
    is_warning: bool

    @classmethod
    def of(cls, note: Note) -> Self:
        return cls(str(note), note.is_warning)

    def note(self) -> Note:
        if self.is_warning:
            return warning(self.text.removeprefix(warning("")))
        return Note(self.text)


class Document(Record):
    """A JSON file in the job's folder, which is named for its class."""

    format: int = FORMAT

    @classmethod
    def key(cls, folder: str) -> str:
        return parts.key(folder, f"{cls.__name__.lower()}.json")

    @classmethod
    def read(cls, store: Store, folder: str) -> Self:
        """Read the job's document of this kind. Raise NotStored if it has none."""
        try:
            raw = json.loads(store.read(cls.key(folder)))
            require_format(raw["format"], FORMAT, "A file of a table's job")
            return cls.model_validate(table_jobs.upgraded(cls.__name__.lower(), raw))
        except (ValueError, LookupError, TypeError):
            raise Damaged(f"{cls.key(folder)} in the store is damaged. Run it again.") from None

    def write(self, store: Store, folder: str) -> None:
        store.write(self.key(folder), self.model_dump_json().encode())


class Encode(Document):
    """The order to encode a study's tables."""

    study: Config  # Those keys that have a say in its data.
    sources: dict[str, list[Source]]  # By what the study calls each table.
    cells: int  # In a part.

    @property
    def spec(self) -> Spec:
        return Spec.model_validate(self.study)


class Encoded(Document):
    """The outcome of that order: all of a `Dataset` but its rows, which `plan` names."""

    plan: DataPlan
    task: Task
    notes: list[StoredNote]
    written: Format
    split: str
    gaps: dict[str, int]
    raw: list[tuple[str, str]]
    periods: list[Config]
    class_counts: dict[str, list[int]]
    chosen: Config

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(
            plan=dataset.plan(),
            task=dataset.task,
            notes=[StoredNote.of(note) for note in dataset.notes],
            written=dataset.format,
            split=dataset.split,
            gaps=dataset.gaps,
            raw=dataset.raw,
            periods=dataset.periods,
            class_counts=dataset.class_counts,
            chosen=dataset.chosen,
        )

    def dataset(self, store: Store) -> Dataset:
        training = Training(data=self.plan, task=self.task, boosters={})
        return replace(
            encoded_data.stored(training, store),
            notes=[stored.note() for stored in self.notes],
            format=self.written,
            split=self.split,
            gaps=self.gaps,
            raw=self.raw,
            periods=self.periods,
            class_counts=self.class_counts,
            chosen=self.chosen,
        )


class Predict(Document):
    """The order to predict each of a table's files."""

    sources: list[Source]
    model: list[str]  # The names of its files, which are in the folder too.
    written: Format
    options: Config  # For `Model.predict_batches`.


class Refusal(Document):
    """The table is wrong, or else only this way of reading it is."""

    reason: str
    may_fit_in_memory: bool = False


class Progress(Document):
    title: str
    done: int
    total: int
