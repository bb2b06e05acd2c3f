"""A study in one zip file: its journal, and its data, models and logs from the store."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from coord.base import limits, memory
from coord.errors import InputError, quoted
from coord.local.link import Link
from coord.schema import History, events, require_format
from coord.state import StudyState, history
from coord.storage import checkpoints, matrices
from coord.storage.store import NotStored, Store, is_key, output

FORMAT = 1
MANIFEST = "coord-export.json"
STORE = "store/"

# Given the study that is coming, it says whether to write it.
Admit = Callable[[StudyState], bool]


def write(state: StudyState, past: History, store: Store, out: Path, whole: bool = True) -> Path:
    """Unless it must be `whole`, files that the store lacks are left out."""
    if not state.ended:
        past = [*past, (past[-1][0], events.Ended(state="cancelled", reason="exported unfinished"))]
    needed = set(checkpoints.shared_keys(state.plan, state.settings))
    needed |= {job.result.model for job in [state.best] if job and job.result and job.result.model}
    keys = sorted(needed | set(store.sizes(checkpoints.root(state.signature))))
    with output(out) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        archive.writestr(MANIFEST, json.dumps({"format": FORMAT, "study": state.signature}))
        archive.writestr(history.FILE, history.dump(state.signature, past))
        for key in keys:
            try:
                archive.writestr(STORE + key, store.read(key))
            except NotStored:
                if whole and key in needed:
                    raise
    return out


def restore(link: Link, path: Path, admit: Admit) -> tuple[str, bool]:
    """Its signature, and whether it was written. Nothing is until all of it has been checked."""
    try:
        with zipfile.ZipFile(path) as archive:
            state, past = _journal(archive)
            members = _members(archive, state)
            for key, member in members.items():
                _check_content(key, archive.read(member))
            if not admit(state):
                return state.signature, False
            for key, member in members.items():
                if key.startswith("studies/") or not link.store.exists(key):
                    link.store.write(key, archive.read(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"it is damaged: {error}. Get a new copy.") from None
    return state.signature, link.journal.restore(state.signature, past)


def _journal(archive: zipfile.ZipFile) -> tuple[StudyState, History]:
    members = archive.infolist()
    if len(members) > limits.ARCHIVE_FILES:
        raise InputError(
            f"it has over {limits.ARCHIVE_FILES:,} files. Run `coord clean STUDY` before exporting."
        )
    if sum(member.file_size for member in members) > limits.ARCHIVE_BYTES:
        raise InputError(
            f"it unpacks to over {limits.ARCHIVE_BYTES >> 30} GiB. Share the store instead, or "
            "`coord export --spec`."
        )
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise InputError("it was packed again. Import the file as `coord export` wrote it.")
    try:
        sizes = [archive.getinfo(name).file_size for name in (MANIFEST, history.FILE)]
        if sizes[0] > limits.STUDY_BYTES or sizes[1] > limits.JOURNAL_BYTES:
            raise InputError(
                f"its journal is over {limits.JOURNAL_BYTES >> 20} MiB. Use `coord export --spec`."
            )
        largest = max(10 * sizes[1], 3 * max(member.file_size for member in members))
        memory.require(largest, "unpacking it", "Import it on a larger machine.")
        require_format(json.loads(archive.read(MANIFEST))["format"], FORMAT, "The archive")
    except (LookupError, ValueError, TypeError):
        raise InputError("it is no export. Name a file that `coord export` wrote.") from None
    state, past = history.load(archive.read(history.FILE))
    if not state.ended or state.open:
        raise InputError("its journal does not end. Get a new copy.")
    return state, past


def _members(archive: zipfile.ZipFile, state: StudyState) -> dict[str, zipfile.ZipInfo]:
    """Neither a file's name nor a key in the journal may lead outside the study."""
    own = f"{checkpoints.root(state.signature)}/"
    shared = checkpoints.shared_keys(state.plan, state.settings)
    stored = (one for one in archive.infolist() if one.filename not in (MANIFEST, history.FILE))
    members = {member.filename.removeprefix(STORE): member for member in stored}
    named = [checkpoints.folder(state.signature, name) for name in state.jobs]
    for job in state.jobs.values():
        results = [part.result for part in (job, job.job.parent, *job.job.members) if part]
        for result in filter(None, results):
            named += [
                *filter(None, [result.model, result.features, result.intervals, result.profile]),
                *result.refits.values(),
            ]
        for one in filter(None, [*job.job.candidates, job.job.untuned]):
            named += [*one.folds, *filter(None, [one.refit])]
    for key in [*members, *named, *shared]:
        if not is_key(key) or not (key.startswith(own) or key in shared):
            raise InputError(f"it names {quoted(key)}, which is outside the study. Do not use it.")
    return members


def _check_content(key: str, content: bytes) -> None:
    """Other studies trust that data or code under a hash has that hash."""
    folder, _, name = key.partition("/")
    digest, _, kind = name.partition(".")
    if folder not in ("data", "code"):
        return
    try:
        if kind == "parquet":
            found = matrices.read(pa.BufferReader(content)).digest()
        else:
            found = hashlib.sha256(content).hexdigest()
    except (pa.ArrowException, LookupError, TypeError, ValueError):
        found = None
    if found != digest:
        raise InputError(f"{key} is not what its name says. Get a new copy.")
