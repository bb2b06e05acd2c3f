"""A file's text, in pieces that end with a line."""

import codecs
import io
import re
from collections.abc import Iterator

from coord.base import limits
from coord.data.readers.files import File
from coord.data.readers.request import Request
from coord.errors import InputError

PIECE = 4 << 20
MEMORY_PER_BYTE = 6  # As text, typed, split and encoded.


def encoding(file: File, request: Request) -> str:
    """It reads the whole file, because one byte anywhere may decide."""
    request.must_fit(file.path.stat().st_size * MEMORY_PER_BYTE, file.name)
    with file.open() as stream:
        head = stream.read(4096)
    if head[:2] in (b"\xff\xfe", b"\xfe\xff"):
        choices = ["utf-16"]
    elif b"\0" in head:
        choices = ["utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"]
        start = head.decode(choices[0], errors="replace")
        if "\0" in start or not re.search(r"[\n,;\t|]", start):
            raise InputError(f"{file.name} is not a table that coord reads. Save it as CSV.")
    else:
        choices = ["utf-8-sig", request.given.encoding or request.learnt.encoding or "cp1252"]
    lines: list[int] = []
    for choice in choices:
        if (line := _first_misfit(file, choice, request)) is None:
            if choice == "cp1252" != request.given.encoding:
                request.note(
                    f"{file.name} is not UTF-8 (line {lines[0]}), so it is read as Windows-1252. "
                    "If it is in another encoding, name that in data.encoding."
                )
            return choice
        lines.append(line)
    raise InputError(
        f"{file.name}, line {lines[-1]}, is not {' or '.join(choices).replace('-sig', '')} text. "
        "Save it as UTF-8, or name its encoding in data.encoding."
    )


def _first_misfit(file: File, codec: str, request: Request) -> int | None:
    decoder, size, line = codecs.getincrementaldecoder(codec)(), 0, 1
    with file.open() as stream:
        while True:
            size += len(piece := stream.read(PIECE))
            request.must_fit(size * MEMORY_PER_BYTE, file.name)
            try:
                decoder.decode(piece, final=not piece)
            except UnicodeError as error:
                return line + piece.count(b"\n", 0, getattr(error, "start", 0))
            if not piece:
                return None
            line += piece.count(b"\n")


def pieces(file: File, codec: str, quote: str = "") -> Iterator[str]:
    """No piece ends inside a quoted cell."""
    with io.TextIOWrapper(file.open(), codec, newline="") as stream:
        held = stream.read(PIECE).removeprefix("\ufeff")
        while more := stream.read(PIECE):
            if end := _last_line_end(held, quote):
                yield held[:end]
            elif len(held) > limits.LINE_BYTES:
                raise InputError(
                    f"{file.name} has a line of over {limits.LINE_BYTES >> 20} MiB, the limit. "
                    "Write a row on each line."
                )
            held = held[end:] + more
        yield held.removesuffix("\x1a")


def _last_line_end(text: str, quote: str) -> int:
    mark = "\n" if "\n" in text else "\r"
    last = end = text.rfind(mark) + 1
    quotes = text.count(quote, 0, end) if quote else 0
    while quotes % 2:
        before = text.rfind(mark, 0, text.rfind(quote, 0, end)) + 1
        quotes, end = quotes - text.count(quote, before, end), before
    return end or last  # A lone quote within a cell opens nothing.
