"""Turn members' saved models into the files of a model's folder."""

import gzip
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from coord import boosters
from coord.base import documents
from coord.data.encoding import Encoding
from coord.model.card import CARD, PACKED, Card, MemberEntry
from coord.portable.averaging import Link
from coord.schema import Config
from coord.schema.results import Calibration
from coord.schema.spec import BoosterName, Format, Task

UNCALIBRATED = Calibration()


@dataclass(frozen=True)
class SavedMember:
    booster: BoosterName
    weight: float
    rounds: int
    params: Config
    content: bytes  # One booster's own file.
    features: Config = field(default_factory=dict)  # The kinds that were generated for it.
    expansion: bytes | None = None  # Those features, as `Expansion.save` gives them.
    is_cut: bool = True  # If not, `content` may hold more than `rounds`.


def files(
    members: Sequence[SavedMember],
    task: Task,
    encoding: Encoding,
    written: Format,
    link: Link = "identity",
    calibration: Calibration = UNCALIBRATED,
    threshold: float | list[float] | None = None,
    packed: bool = False,
    log_labels: bool = False,
) -> dict[str, bytes]:
    """Return model.json and the members' files, by name. `packed` models are gzipped.

    A file is called `model.*` only if the booster alone predicts from it what was scored. From a
    model of `log_labels`, it would predict the labels' logarithms.
    """
    is_whole_model = len(members) == 1 and not members[0].expansion and calibration.scale == 1
    if is_whole_model and not packed and not log_labels:
        members = [_cut(members[0])]
        prefixes = [""]
    else:
        prefixes = [f"member-{number}-" for number in range(1, len(members) + 1)]

    contents = [member.content for member in members]
    if packed:
        with ThreadPoolExecutor() as pool:
            contents = list(pool.map(pack, contents))

    named_files = {}
    entries = []
    for member, prefix, content in zip(members, prefixes, contents, strict=True):
        entry = _entry(member, prefix, packed)
        entries.append(entry)
        named_files[entry.file] = content
        if entry.features_file and member.expansion:
            named_files[entry.features_file] = member.expansion

    card = Card(
        task=task,
        encoding=encoding,
        written=written,
        members=entries,
        link=link,
        calibration=calibration,
        threshold=threshold,
    )
    named_files[CARD] = documents.encoded(card.model_dump())
    return named_files


def pack(content: bytes) -> bytes:
    """Gzip a model quickly, and to the same bytes at any time."""
    return gzip.compress(content, compresslevel=1, mtime=0)


def _cut(member: SavedMember) -> SavedMember:
    if member.is_cut:
        return member
    content = boosters.load(member.booster, member.content).save(member.rounds)
    return replace(member, content=content, is_cut=True)


def _entry(member: SavedMember, prefix: str, packed: bool) -> MemberEntry:
    file = prefix + boosters.MODEL_FILES[member.booster]
    return MemberEntry(
        booster=member.booster,
        weight=member.weight,
        rounds=member.rounds,
        params=member.params,
        features=member.features,
        file=file + PACKED if packed else file,
        features_file=f"{prefix}features.npz" if member.expansion else None,
        is_cut=member.is_cut,
    )
