"""Know a damaged file before a booster reads it, and crashes."""

import hashlib
import re
from pathlib import Path

SUMS = "SHA256SUMS"  # In a study folder, as `sha256sum` writes and checks it.
_LINE = re.compile(r"^(\w{64})  ([\w.-]+)$", re.MULTILINE)
_IN_KEY = re.compile(r"[/-]([0-9a-f]{16}|[0-9a-f]{64})\.(?:model|features|json)\Z")


def whole(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def short(content: bytes) -> str:
    return whole(content)[:16]


def fits(key: str, content: bytes) -> bool:
    """Say whether the content has the hash in its key of the store, if the key holds one."""
    in_key = _IN_KEY.search(key)
    return not in_key or whole(content).startswith(in_key[1])


def sums(files: dict[str, bytes]) -> bytes:
    """Return the file `SUMS` for those files."""
    return "".join(f"{whole(content)}  {name}\n" for name, content in files.items()).encode()


def listed(folder: Path) -> dict[str, str]:
    """Read a folder's hashes, by file name. There are none if it has no list."""
    try:
        text = (folder / SUMS).read_text(errors="replace")
    except FileNotFoundError:
        return {}
    return {name: digest for digest, name in _LINE.findall(text)}
