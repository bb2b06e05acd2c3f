"""Read a model's folder, and check each file against its hash."""

import fcntl
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from coord import boosters
from coord.base import environment
from coord.errors import CoordError, InputError
from coord.features import expansion
from coord.model.card import CARD, INTERVALS, LOCK, PREPROCESSOR, PROFILE, Card, MemberEntry
from coord.model.model import Model
from coord.portable.ensemble import Ensemble, Member
from coord.schema import require_format
from coord.storage import hashes
from coord.training import intervals
from coord.upgrade import model as upgrades

_GZIP = 16 + zlib.MAX_WBITS


def load_model(folder: str | os.PathLike[str], allow_code: bool = False, threads: int = 0) -> Model:
    """Load a model, with no need of Redis or Ray. InputError if it is missing or damaged.

    Args:
        folder: A study folder, as `coord info` shows it, or a Tune trial's checkpoint.
        allow_code: Let a preprocessor that was fitted elsewhere run. It is its author's code.
        threads: For predicting. By default, one for each core.

    Example:
        >>> coord.load_model("churn-study").predict("new.csv")
    """
    files = Folder(Path(folder).expanduser())
    try:
        with _not_being_written(files.path):
            return _load(files, allow_code, threads)
    except CoordError:
        raise
    except OSError as error:
        raise InputError(
            f"{files.last}: {error.strerror}. Name the study folder that `coord info STUDY` prints."
        ) from None
    except Exception as error:  # JSON, pydantic and each booster have their own errors.
        raise InputError(
            f"{files.last} is damaged: {boosters.brief(error)}. Copy the whole folder again, or "
            "delete it, and `coord info STUDY` writes it again."
        ) from None


def is_whole(folder: Path) -> bool:
    """Say whether a folder has every file of its model, each with the hash that is listed."""
    files = Folder(folder)
    try:
        needed = files.card().files()
        optional = [name for name in (INTERVALS, PROFILE) if files.has(name)]
        for name in {*needed, *optional, *hashes.listed(folder)}:
            files.read(name)
    except (OSError, ValueError, KeyError, TypeError, CoordError):
        return False
    return True


class Folder:
    """A model's files, each checked against its hash as it is read. `card` is called first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.last = path / CARD  # The file to name in an error.
        self._sums: dict[str, str] | None = None  # None if the folder has no list.
        self._upgraded: dict[str, bytes] = {}

    def card(self) -> Card:
        if (self.path / hashes.SUMS).exists():
            self._sums = hashes.listed(self.path)
        stored = json.loads(self.read(CARD))
        require_format(stored["format"], upgrades.FORMAT, str(self.last))
        if self._sums is None and upgrades.had_hashes(stored, self.has):
            raise ValueError(f"{hashes.SUMS}, which has its hash, is missing")
        if self.has(PROFILE):  # Predicting does not read it, so nothing else would miss its line.
            self._require_listed(PROFILE)
        upgraded = upgrades.upgrade(stored, self.read)
        self._upgraded = upgraded.files
        self.last = self.path / CARD
        return Card.model_validate(upgraded.card)

    def has(self, name: str) -> bool:
        return name in (self._sums or {}) or (self.path / name).exists()

    def read(self, name: str) -> bytes:
        self.last = self.path / name
        if name in self._upgraded:
            return self._upgraded[name]
        content = self.last.read_bytes()
        if self._sums is None:
            return content
        self._require_listed(name)
        if self._sums[name] != hashes.whole(content):
            raise ValueError(f"it does not have its hash in {hashes.SUMS}")
        return content

    def _require_listed(self, name: str) -> None:
        if self._sums is not None and name not in self._sums:
            self.last = self.path / hashes.SUMS
            raise ValueError(f"it does not list {name}")


@contextmanager
def _not_being_written(folder: Path) -> Iterator[None]:
    """Wait for a process that is writing the folder, and keep the next one waiting."""
    with ExitStack() as open_files:
        with suppress(OSError):  # A copy of the folder may have no lock.
            lock = open_files.enter_context((folder / LOCK).open())
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def _load(files: Folder, allow_code: bool, threads: int) -> Model:
    card = files.card()
    preprocessor = files.read(PREPROCESSOR) if card.encoding.preprocessor else None
    ranges = intervals.load(files.read(INTERVALS)) if files.has(INTERVALS) else None
    members = [_load_member(entry, files, threads) for entry in card.members]
    scale, centre = card.calibration.scale, card.calibration.centre
    ensemble = Ensemble(members, card.link, scale, centre, threads or environment.usable_cores())
    return Model(card, ensemble, preprocessor, allow_code, ranges)


def _load_member(entry: MemberEntry, files: Folder, threads: int) -> Member[boosters.Fitted]:
    content = files.read(entry.file)
    if entry.is_packed:
        content = zlib.decompress(content, _GZIP)
    return Member(
        booster=entry.booster,
        weight=entry.weight,
        fitted=boosters.load(entry.booster, content, threads),
        rounds=None if entry.is_cut else entry.rounds,
        expansion=expansion.load(files.read(entry.features_file)) if entry.features_file else None,
    )
