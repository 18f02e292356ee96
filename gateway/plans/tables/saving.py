"""A plan's rows as a CSV or XLSX file."""

import csv
import io
from typing import Any, Literal

from gateway.plans import sections
from gateway.plans.tables.export import MAX_CELL, Cells, plan_rows
from gateway.plans.tables.grid import MAX_ROWS, letters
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
    # Slow to import, and most processes never write a workbook.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font, NamedStyle, PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook(write_only=True)
    for name, bold, colour in (
        ("Header", True, "C9D7EC"),
        ("Event", True, "EEF2F8"),
        ("Text", False, ""),
    ):
        style = NamedStyle(name, font=Font(name="Calibri", size=11, bold=bold), number_format="@")
        if colour:
            style.fill = PatternFill("solid", start_color=colour)
        book.add_named_style(style)
    tab: Any = book.create_sheet("Tracking plan")
    tab.freeze_panes = "E2"
    tab.auto_filter.ref = f"A1:{letters(len(keys) - 1)}{len(lines)}"
    for index, key in enumerate(keys):
        letter = letters(index)
        widest = max(len(line[index]) for line in lines)
        tab.column_dimensions[letter].width = min(widest + 4, 40)
        tab.column_dimensions[letter].number_format = "@"  # what is typed later stays text too
        if key in _CHOICES:
            choices = DataValidation(
                type="list",
                formula1=f'"{",".join(_CHOICES[key])}"',
                allow_blank=True,
                showErrorMessage=key != "type",  # a type may be several
            )
            choices.add(f"{letter}2:{letter}{MAX_ROWS}")
            tab.data_validations.append(choices)

    def cell(text: str, style: str) -> Any:
        made = WriteOnlyCell(tab, text)
        made.style = style
        return made

    name_at = keys.index("property")
    for number, line in enumerate(lines):
        look = "Header" if not number else "Text" if line[name_at] else "Event"
        tab.append([cell(text, look) if text else None for text in line])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
