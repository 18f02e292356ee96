"""A plan's rows as a CSV or XLSX file."""

import csv
import io
from typing import Literal

from gateway.plans import sections
from gateway.plans.tables.export import MAX_CELL, Cells, plan_rows
from gateway.plans.tables.grid import MAX_ROWS
from gateway.plans.tables.rows import BOUNDS, MARKS
from gateway.plans.tables.spelling import quoted, unquoted
from gateway.plans.tables.table import JSON_COLUMNS, heading_for
from gateway.validation.dialect import TYPES
from gateway.validation.formats import FORMATS
from gateway.validation.model import Plan

_COLUMNS = (
    *("kind", "event", "version", "property", "type", "required", "description", "enum"),
    *("format", "pattern", *BOUNDS, "open", "title", "tags", *MARKS),
    *("category", "section", "presets"),
    *("id", *JSON_COLUMNS),
)
_CHOICES = {
    "kind": (*sections.USUAL, "plan"),
    "type": (*TYPES, "any"),
    "format": tuple(FORMATS),
    "section": ("properties", "traits", "context.traits"),
    **dict.fromkeys(("required", "open", "pii", "presets"), ("yes", "no")),
}
_PIECE = MAX_CELL // 2 - 2  # quoting can double it


def write_table(plan: Plan, kind: Literal["xlsx", "csv"]) -> tuple[bytes, list[str]]:
    """A file that `read_tables` reads back, and notes that name whatever it left out."""
    rows, notes = plan_rows(plan)
    if len(rows) >= MAX_ROWS:
        notes.append(f"the sheet has over {MAX_ROWS:,} rows, which is too many to import again")
    keys, header = [], []
    columns: list[list[str]] = []
    for key in _COLUMNS:
        for index, column in enumerate(_columns(key, rows, notes), 1):
            if key != "context" or any(column):
                keys.append(key)
                header.append(heading_for(key) + (f" {index}" if index > 1 else ""))
                columns.append(column)
    lines = [header, *map(list, zip(*columns, strict=True))]
    return _xlsx(keys, lines) if kind == "xlsx" else _csv(lines), notes


def _columns(key: str, rows: list[Cells], notes: list[str]) -> list[list[str]]:
    """One column, and numbered ones after it for JSON that is too long for a cell."""
    columns = [[row.get(key, "") for row in rows]]
    for index, cell in enumerate(columns[0]):
        if len(cell) <= MAX_CELL:
            continue
        if key not in JSON_COLUMNS:
            columns[0][index] = quoted(unquoted(cell)[: MAX_CELL // 16])
            notes.append(f'row {index + 2}: left out the end of a long "{heading_for(key)}"')
            continue
        for count, start in enumerate(range(0, len(cell), _PIECE)):
            if count == len(columns):
                columns.append([""] * len(rows))
            columns[count][index] = quoted(cell[start : start + _PIECE])
    return columns


def _csv(lines: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads UTF-8


def _xlsx(keys: list[str], lines: list[list[str]]) -> bytes:
    from xlsxwriter import Workbook  # slow to import, and most processes never write one

    book = Workbook(file := io.BytesIO(), {"in_memory": True})
    text, header, event = (
        book.add_format({"num_format": "@"} | look)  # what is typed later stays text too
        for look in ({}, *({"bold": True, "bg_color": c} for c in ("#C9D7EC", "#EEF2F8")))
    )
    tab = book.add_worksheet("Tracking plan")
    tab.freeze_panes("E2")
    tab.autofilter(0, 0, len(lines) - 1, len(keys) - 1)
    for index, key in enumerate(keys):
        widest = max(len(line[index]) for line in lines)
        tab.set_column(index, index, min(widest + 4, 40), text)
        if key in _CHOICES:
            choices = {"validate": "list", "source": list(_CHOICES[key])}
            strictness = {"show_error": key != "type"}  # a type may be several
            tab.data_validation(1, index, MAX_ROWS - 1, index, choices | strictness)
    name_at = keys.index("property")
    for number, line in enumerate(lines):
        look = header if not number else text if line[name_at] else event
        for index, cell in enumerate(line):
            if cell:
                tab.write_string(number, index, cell, look)
    book.close()
    return file.getvalue()
