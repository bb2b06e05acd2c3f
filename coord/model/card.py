"""model.json, and the names of the other files in a model's folder."""

from pydantic import Field

from coord.data.encoding import Encoding
from coord.portable.averaging import Link
from coord.schema import Config, Record
from coord.schema.record import if_set
from coord.schema.results import Calibration
from coord.schema.spec import BoosterName, Format, Task
from coord.upgrade.model import FORMAT

CARD = "model.json"
PREPROCESSOR = "preprocessor.zip"
INTERVALS = "intervals.json"
PROFILE = "profile.json"
LOCK = ".lock"  # A process that writes the folder holds it.
PACKED = ".gz"


class MemberEntry(Record):
    """What model.json says of one member."""

    booster: BoosterName
    weight: float
    rounds: int | None  # None if they were not counted.
    params: Config
    features: Config = if_set({})  # The kinds that were generated for it.
    file: str
    features_file: str | None = if_set(None)
    is_cut: bool = if_set(True)  # If not, its file may hold more than `rounds`.

    @property
    def is_packed(self) -> bool:
        return self.file.endswith(PACKED)


class Card(Record):
    """What must be known beside the boosters' own files."""

    format: int = FORMAT
    task: Task
    encoding: Encoding
    written: Format = Field(default_factory=Format)  # How train was.
    members: list[MemberEntry] = Field(min_length=1)
    link: Link
    calibration: Calibration
    threshold: float | list[float] | None = if_set(None)
    hashed: bool = True  # Its folder has a list of hashes, and does not load without one.

    def files(self) -> list[str]:
        """Name the files without which the model cannot predict."""
        names = []
        for member in self.members:
            names.append(member.file)
            if member.features_file:
                names.append(member.features_file)
        if self.encoding.preprocessor:
            names.append(PREPROCESSOR)
        return names
