"""A file's text, in pieces that end with a line."""

import io
import math
import re
from collections.abc import Iterator
from typing import IO

import charset_normalizer

from coord.base import limits
from coord.data.readers.files import File
from coord.data.readers.request import Request
from coord.errors import InputError

PIECE = 4 << 20  # Characters, before the piece is taken on to the end of its line.
HEAD_BYTES = 4096
MEMORY_PER_BYTE = 6  # As text, typed, split and encoded.

_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"
_SINGLE_BYTE_HEADER = re.compile(
    rb"""
    (?! \xff\xfe | \xfe\xff | \x89PNG )    # No mark of UTF-16 or of a picture,
    [\t\r\x20-\xff]{3,} \n                 # a line of printable bytes,
    [^\0]                                  # and no NUL after its end.
    """,
    re.VERBOSE,
)
_UTF16_UP_TO_LAST_ASCII = re.compile(
    rb"(..)* ( [\x01-\x7f]\0 | \0[\x01-\x7f] )", re.VERBOSE | re.DOTALL
)
_TABLE_TEXT = re.compile(r"[^\0]*[\n,;\t|][^\0]*")  # It has a line break or separator, and no NUL.


def encoding(file: File, request: Request) -> str:
    """Return UTF-8 or UTF-16 if the file is that, and else data.encoding or Windows-1252."""
    request.must_fit(file.path.stat().st_size * MEMORY_PER_BYTE, file.name)
    with file.open() as stream:
        head = stream.read(HEAD_BYTES)
        # UTF-16 has a NUL beside each line break. One in a cell of UTF-8 is only a character.
        if b"\0" in head and not _SINGLE_BYTE_HEADER.match(head):
            return _kind_of_utf16(head, file.name)
        sample = _sample_beyond_ascii(head, stream, file.name, request)
    utf8 = _best_match(sample, ["utf_8"])
    if utf8:
        return utf8.encoding
    named = request.given.encoding or request.learnt.encoding
    if named:
        return named
    request.note(
        f"{file.name} is not UTF-8 (line {_first_bad_line(file, 'utf-8')}), so it is read as "
        "Windows-1252. If it is in another encoding, name that in data.encoding."
    )
    return "cp1252"


def _kind_of_utf16(head: bytes, file_name: str) -> str:
    whole_characters = _UTF16_UP_TO_LAST_ASCII.match(head)  # So that none is cut in two.
    sample = whole_characters[0] if whole_characters else b""
    match = _best_match(sample, ["utf_16", "utf_16_le", "utf_16_be"])
    if not match or not _TABLE_TEXT.fullmatch(str(match)):
        raise InputError(f"{file_name} is not a table that coord reads. Save it as CSV.")
    return match.encoding


def _sample_beyond_ascii(head: bytes, stream: IO[bytes], file_name: str, request: Request) -> bytes:
    """Return a stretch around the first byte that is not ASCII, since only that can decide."""
    sample = head
    size = 0
    while sample.isascii() and (piece := stream.read(PIECE)):
        sample = piece
        size += len(piece)
        request.must_fit(size * MEMORY_PER_BYTE, file_name)  # It may be compressed.
    return sample + stream.read(PIECE) + stream.readline(limits.LINE_BYTES)


def _best_match(sample: bytes, codecs: list[str]) -> charset_normalizer.CharsetMatch | None:
    return charset_normalizer.from_bytes(sample, cp_isolation=codecs, threshold=math.inf).best()


def _first_bad_line(file: File, codec: str) -> int:
    with io.TextIOWrapper(file.open(), codec, errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if "\N{REPLACEMENT CHARACTER}" in line:
                return number
    return 1


def pieces(file: File, codec: str) -> Iterator[str]:
    """Yield the file's text, a few megabytes of whole lines at a time."""
    try:
        with io.TextIOWrapper(file.open(), codec, newline="") as stream:
            while piece := stream.read(PIECE):
                piece += _rest_of_line(piece, stream, file.name)
                piece = piece.lstrip(_BYTE_ORDER_MARK).removesuffix(_DOS_END_OF_FILE)
                yield piece if piece.endswith(("\n", "\r")) else piece + "\n"
    except UnicodeError:
        tried = dict.fromkeys(["utf-8", codec.replace("utf_", "utf-")])
        raise InputError(
            f"{file.name}, line {_first_bad_line(file, codec)}, is not {' or '.join(tried)} text. "
            "Save it as UTF-8, or name its encoding in data.encoding."
        ) from None


def _rest_of_line(piece: str, stream: IO[str], file_name: str) -> str:
    """Read on to the end of the line in which the piece stops, unless that line is too long."""
    line_start = max(piece.rfind("\r"), piece.rfind("\n")) + 1
    rest = stream.readline(limits.LINE_BYTES)
    if len(piece) - line_start + len(rest) >= limits.LINE_BYTES:
        raise InputError(
            f"{file_name} has a line of over {limits.LINE_BYTES >> 20} MiB, the limit. "
            "Write a row on each line."
        )
    return rest
