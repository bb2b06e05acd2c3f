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

_FASTEST_DEFLATE = 1
# The memory that unpacking takes, for each byte of the journal and of the largest file.
_PER_JOURNAL_BYTE = 10
_PER_FILE_BYTE = 3

# Given the study that is coming, it says whether to write it.
Admit = Callable[[StudyState], bool]


def write(state: StudyState, past: History, store: Store, out: Path, whole: bool = True) -> Path:
    """Write a study to a zip file. Unless that must be `whole`, lost files are left out."""
    if not state.ended:
        last_time, _ = past[-1]
        past = [*past, (last_time, events.Ended(state="cancelled", reason="exported unfinished"))]
    needed = set(checkpoints.shared_keys(state.plan, state.settings))
    if state.best and state.best.result and state.best.result.model:
        needed.add(state.best.result.model)
    keys = needed | set(store.sizes(checkpoints.root(state.signature)))
    with (
        output(out) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=_FASTEST_DEFLATE) as archive,
    ):
        archive.writestr(MANIFEST, json.dumps({"format": FORMAT, "study": state.signature}))
        archive.writestr(history.FILE, history.dump(state.signature, past))
        for key in sorted(keys):
            try:
                archive.writestr(STORE + key, store.read(key))
            except NotStored:
                if whole and key in needed:
                    raise
    return out


def restore(link: Link, path: Path, admit: Admit) -> str:
    """Check all of an archive, and only then write its study. Return that study's signature."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_packing(archive)
            state, past = _journal(archive)
            members = _members(archive, state)
            for key, member in members.items():
                _check_content(key, archive.read(member))
            if not admit(state):
                return state.signature
            for key, member in members.items():
                if key.startswith("studies/") or not link.store.exists(key):
                    link.store.write(key, archive.read(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"it is damaged: {error}. Get a new copy.") from None
    link.journal.restore(state.signature, past)
    return state.signature


def _check_packing(archive: zipfile.ZipFile) -> None:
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
    methods = {member.compress_type for member in members}
    if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InputError("it was packed again. Import the file as `coord export` wrote it.")


def _journal(archive: zipfile.ZipFile) -> tuple[StudyState, History]:
    try:
        _check_room(archive)
        require_format(json.loads(archive.read(MANIFEST))["format"], FORMAT, "The archive")
    except (LookupError, ValueError, TypeError):
        raise InputError("it is no export. Name a file that `coord export` wrote.") from None
    state, past = history.load(archive.read(history.FILE))
    if not state.ended or state.open:
        raise InputError("its journal does not end. Get a new copy.")
    return state, past


def _check_room(archive: zipfile.ZipFile) -> None:
    manifest_bytes = archive.getinfo(MANIFEST).file_size
    journal_bytes = archive.getinfo(history.FILE).file_size
    if manifest_bytes > limits.STUDY_BYTES or journal_bytes > limits.JOURNAL_BYTES:
        raise InputError(
            f"its journal is over {limits.JOURNAL_BYTES >> 20} MiB. Use `coord export --spec`."
        )
    largest_bytes = max(member.file_size for member in archive.infolist())
    needed = max(_PER_JOURNAL_BYTE * journal_bytes, _PER_FILE_BYTE * largest_bytes)
    memory.require(needed, "unpacking it", "Import it on a larger machine.")


def _members(archive: zipfile.ZipFile, state: StudyState) -> dict[str, zipfile.ZipInfo]:
    """Return the archive's files by their keys in the store.

    Neither a file's name nor a key in the journal may lead outside the study.
    """
    members = {
        member.filename.removeprefix(STORE): member
        for member in archive.infolist()
        if member.filename not in (MANIFEST, history.FILE)
    }
    root = f"{checkpoints.root(state.signature)}/"
    shared = checkpoints.shared_keys(state.plan, state.settings)
    for key in *members, *_keys_in_journal(state), *shared:
        is_inside = key.startswith(root) or key in shared
        if not (is_key(key) and is_inside):
            raise InputError(f"it names {quoted(key)}, which is outside the study. Do not use it.")
    return members


def _keys_in_journal(state: StudyState) -> list[str]:
    """Return every key in the store that the study's jobs and their results name."""
    named = [checkpoints.folder(state.signature, name) for name in state.jobs]
    for job in state.jobs.values():
        named += job.job.keys
        if job.result:
            named += job.result.keys
    return named


def _check_content(key: str, content: bytes) -> None:
    """Refuse data or code that lacks the hash in its key: other studies trust that hash."""
    folder, _, name = key.partition("/")
    digest, _, suffix = name.partition(".")
    if folder in ("data", "code") and _digest(content, suffix) != digest:
        raise InputError(f"{key} is not what its name says. Get a new copy.")


def _digest(content: bytes, suffix: str) -> str | None:
    if suffix != "parquet":
        return hashlib.sha256(content).hexdigest()
    try:
        return matrices.read(pa.BufferReader(content)).digest()
    except (pa.ArrowException, LookupError, TypeError, ValueError):
        return None
