"""What a client and a table's job tell each other, through that job's folder in the store."""

import json
from typing import Self

from coord.data.large.sources import Source
from coord.schema import Config, DataPlan, Record, require_format
from coord.schema.spec import Format, Spec, Task
from coord.storage import Damaged, Store, parts

FORMAT = 2


class Document(Record):
    format: int = FORMAT

    @classmethod
    def key(cls, folder: str) -> str:
        return parts.key(folder, f"{cls.__name__.lower()}.json")

    @classmethod
    def read(cls, store: Store, folder: str) -> Self:
        """NotStored if there is none."""
        try:
            raw = json.loads(store.read(cls.key(folder)))
            require_format(raw["format"], FORMAT, "A file of a table's job")
            return cls.model_validate(raw)
        except (ValueError, LookupError, TypeError):
            raise Damaged(f"{cls.key(folder)} in the store is damaged. Run it again.") from None

    def write(self, store: Store, folder: str) -> None:
        store.write(self.key(folder), self.model_dump_json().encode())


class Encode(Document):
    study: Config  # Those keys that have a say in its data.
    sources: dict[str, list[Source]]  # By what the study calls each table.
    cells: int  # In a part.

    @property
    def spec(self) -> Spec:
        return Spec.model_validate(self.study)


class Encoded(Document):
    plan: DataPlan
    task: Task
    notes: list[tuple[str, bool]]  # Each with whether it is a warning.
    written: Format
    split: str
    gaps: dict[str, int]
    raw: list[tuple[str, str]]
    periods: list[Config]
    class_counts: dict[str, list[int]]
    chosen: Config = {}


class Predict(Document):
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
