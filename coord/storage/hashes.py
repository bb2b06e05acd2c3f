"""Know a damaged file before a booster reads it, and crashes."""

import hashlib
import re
from pathlib import Path

SUMS = "SHA256SUMS"  # In a study folder, as `sha256sum` writes and checks it.
_IN_KEY = re.compile(r"[/-]([0-9a-f]{16}|[0-9a-f]{64})\.(?:model|features|json)\Z")


def whole(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def short(content: bytes) -> str:
    return whole(content)[:16]


def fits(key: str, content: bytes) -> bool:
    """True too for a key of the store that holds no hash."""
    found = _IN_KEY.search(key)
    return not found or whole(content).startswith(found[1])


def sums(files: dict[str, bytes]) -> bytes:
    return "".join(f"{whole(content)}  {name}\n" for name, content in files.items()).encode()


def listed(folder: Path) -> dict[str, str]:
    """Read a folder's hashes, by file name. A folder from an early release has none."""
    try:
        text = (folder / SUMS).read_text(errors="replace")
    except FileNotFoundError:
        return {}
    return {name: digest for digest, name in re.findall(r"^(\w{64})  ([\w.-]+)$", text, re.M)}
