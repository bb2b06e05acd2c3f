"""Read workbooks and JSON, where each cell has a type of its own, as the text that a CSV has."""

import datetime
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from coord.data.readers import headers, layout, text
from coord.data.readers.files import File
from coord.data.readers.request import MEMORY_PER_CELL, Request
from coord.errors import InputError, listed, quoted, suggest

MEMORY_PER_XML_BYTE = 3
LARGEST_EXACT = 1e15  # A spreadsheet keeps 15 digits.


def workbook_batches(file: File, request: Request) -> Iterator[pa.Table]:
    """Yield one sheet of an Excel or OpenDocument file."""
    from python_calamine import CalamineWorkbook

    unpacked_size = sum(member.file_size for member in file.zip_members)
    request.must_fit(MEMORY_PER_XML_BYTE * unpacked_size, file.name)
    with file.path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheet = _choose_sheet(book, file.name, request)
    cells = [] if sheet is None else book.get_sheet_by_name(sheet).to_python()

    head = [list(map(_cell_as_text, row)) for row in cells[: layout.SAMPLE_ROWS]]
    width = len(head[0]) if head else 0
    header = headers.find(head, width, file.name, request)
    rows = [_row_as_text(row, header.names, request) for row in cells[header.first_data_row :]]
    yield layout.BlankRows(request).remove_from(layout.table(rows, header.names))


def _choose_sheet(book: Any, file_name: str, request: Request) -> str | None:
    """Return the sheet that the study names, or else the only visible one that has cells."""
    from python_calamine import SheetVisibleEnum

    wanted = request.given.sheet or request.learnt.sheet
    if wanted in book.sheet_names:
        return wanted
    sheets: list[str] = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and book.get_sheet_by_name(sheet.name).height
    ]
    # data.sheet is meant for train. Another table's only sheet may have any name.
    if request.given.sheet and (len(sheets) > 1 or request.kinds is None):
        hint = suggest(request.given.sheet, book.sheet_names)
        raise InputError(f"{file_name} has no sheet {quoted(wanted)}. {hint}")
    if len(sheets) > 1:
        raise InputError(f"{file_name} has the sheets {listed(sheets)}. Name one in data.sheet.")
    return sheets[0] if sheets else None


def json_batches(file: File, codec: str, request: Request, is_list: bool) -> Iterator[pa.Table]:
    """Yield the rows of JSON Lines, or of one list of objects."""
    pieces = text.pieces(file, codec)
    if is_list:
        records = _parse_records("".join(pieces), file.name, line_number=1)
        yield _table_of_records(records, file.name, request)
        return
    line_number = 0
    for piece in pieces:
        records = []
        for line in io.StringIO(piece):
            line_number += 1
            records += _parse_records(line, file.name, line_number)
        yield _table_of_records(records, file.name, request)


def _parse_records(document: str, file_name: str, line_number: int) -> list[dict[str, Any]]:
    """Return the objects in a JSON document. Whole numbers stay text, to keep every digit."""
    if not document.strip():
        return []
    try:
        parsed = json.loads(document, parse_int=str)
    except (ValueError, RecursionError):
        parsed = None
    records = parsed if isinstance(parsed, list) else [parsed]
    if records and not isinstance(records[-1], dict):
        raise InputError(f"{file_name}, line {line_number}, is no JSON object. Fix it.")
    return records


def _table_of_records(records: list[dict[str, Any]], file_name: str, request: Request) -> pa.Table:
    names = list(dict.fromkeys(name for record in records for name in record))
    request.must_fit(len(names) * len(records) * MEMORY_PER_CELL, file_name)
    names = request.wanted_columns(names)
    rows = [_row_as_text(map(record.get, names), names, request) for record in records]
    return layout.table(rows, names)


def _row_as_text(values: Iterable[Any], names: list[str], request: Request) -> list[str]:
    """Return a row as text. A fraction gets the decimal mark that its column had in train."""
    if not request.is_strict or request.kinds is None:
        return list(map(_cell_as_text, values))
    row = []
    for name, value in zip(names, values, strict=True):
        if isinstance(value, float) and not value.is_integer():
            row.append(request.spelt(request.name_for(name) or name, value))
        else:
            row.append(_cell_as_text(value))
    return row


def _cell_as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_EXACT:
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        return repr(value.total_seconds())
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)
