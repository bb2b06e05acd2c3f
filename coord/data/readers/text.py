"""A file's text, in pieces that end with a line."""

import io
import math
import re
from collections.abc import Iterator

import charset_normalizer

from coord.base import limits
from coord.data.readers.files import File
from coord.data.readers.request import Request
from coord.errors import InputError

PIECE = 4 << 20
MEMORY_PER_BYTE = 6  # As text, typed, split and encoded.
_HEADER = rb"(?!\xff\xfe|\xfe\xff|\x89PNG)[\t\r -\xff]{3,}\n[^\0]"  # In a code of single bytes.


def encoding(file: File, request: Request) -> str:
    """UTF-8 or UTF-16 if it is that, and else `data.encoding` or Windows-1252."""
    request.must_fit(file.path.stat().st_size * MEMORY_PER_BYTE, file.name)
    with file.open() as stream:
        sample, size, choices = stream.read(4096), 0, ["utf_8"]
        # UTF-16 has a NUL beside each line break. One in a cell of UTF-8 is only a character.
        if b"\0" in sample and not re.match(_HEADER, sample):
            # Up to its last ASCII character, so that none is cut in two.
            whole = re.match(rb"(?s)((..)*([\1-\177]\0|\0[\1-\177]))?", sample)
            sample, choices = whole[0] if whole else b"", ["utf_16", "utf_16_le", "utf_16_be"]
        else:  # ASCII is the same in every choice, so only what follows it can decide.
            while sample.isascii() and (more := stream.read(PIECE)):
                sample, size = more, size + len(more)
                request.must_fit(size * MEMORY_PER_BYTE, file.name)
            sample += stream.read(PIECE) + stream.readline(limits.LINE_BYTES)
    found = charset_normalizer.from_bytes(sample, cp_isolation=choices, threshold=math.inf).best()
    if "utf_16" in choices and not re.fullmatch(r"[^\0]*[\n,;\t|][^\0]*", str(found or "")):
        raise InputError(f"{file.name} is not a table that coord reads. Save it as CSV.")
    named = request.given.encoding or request.learnt.encoding
    if not found and not named:
        request.note(
            f"{file.name} is not UTF-8 (line {_first_misfit(file, 'utf-8')}), so it is read as "
            "Windows-1252. If it is in another encoding, name that in data.encoding."
        )
    return found.encoding if found else named or "cp1252"


def _first_misfit(file: File, codec: str) -> int:
    with io.TextIOWrapper(file.open(), codec, errors="replace") as stream:
        return next((number for number, line in enumerate(stream, 1) if "\ufffd" in line), 1)


def pieces(file: File, codec: str) -> Iterator[str]:
    try:
        with io.TextIOWrapper(file.open(), codec, newline="") as stream:
            while piece := stream.read(PIECE):
                begun = len(piece) - 1 - max(map(piece.rfind, "\r\n"))
                rest = stream.readline(limits.LINE_BYTES)
                if begun + len(rest) >= limits.LINE_BYTES:
                    raise InputError(
                        f"{file.name} has a line of over {limits.LINE_BYTES >> 20} MiB, the limit. "
                        "Write a row on each line."
                    )
                piece = (piece + rest).lstrip("\ufeff").removesuffix("\x1a")
                yield piece if piece.endswith(("\n", "\r")) else piece + "\n"
    except UnicodeError:
        names = " or ".join(dict.fromkeys(["utf-8", codec.replace("utf_", "utf-")]))
        raise InputError(
            f"{file.name}, line {_first_misfit(file, codec)}, is not {names} text. Save it as "
            "UTF-8, or name its encoding in data.encoding."
        ) from None
