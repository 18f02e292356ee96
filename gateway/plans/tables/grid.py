"""Sheets as rows of text, the limits on them, and what is found wrong in them."""

import csv
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NoReturn

from gateway.documents.problems import Problem, Unusable

MAX_BYTES = 32 * 2**20
MAX_ROWS = 200_000
MAX_COLUMNS = 256
MAX_CELLS = 6_000_000
MAX_PROBLEMS = 200
HEADER_WITHIN = 50  # rows that are not blank


@dataclass
class Sheet:
    name: str  # empty for CSV
    rows: dict[int, list[str]] = field(default_factory=dict)  # by number, without the blank ones
    banners: set[int] = field(default_factory=set)  # rows that are one cell, merged sideways
    hidden: bool = False

    def place(self, row: int | None = None, column: int | None = None) -> str:
        parts = [f'sheet "{self.name}"'] if self.name else []
        if row is not None:
            parts.append(f"row {row}")
        if column is not None:
            parts.append(f"column {letters(column)}")
        return ", ".join(parts)


def letters(column: int) -> str:
    """A spreadsheet's name for the column that is counted from 0."""
    return (letters(column // 26 - 1) if column > 25 else "") + chr(ord("A") + column % 26)


class Findings:
    """Problems, which stop an import, and notes, which go with it."""

    def __init__(self, file: str) -> None:
        self._file = file
        self.problems: list[Problem] = []
        self._notes: dict[str, list[str]] = {}

    def problem(self, place: str, cause: str, fix: str) -> None:
        self.problems.append(Problem(self._file, cause, fix, place=place))
        if len(self.problems) == MAX_PROBLEMS:
            self.refuse("", f"reading stopped at {MAX_PROBLEMS} problems", "mend these first")

    def refuse(self, place: str, cause: str, fix: str) -> NoReturn:
        raise Unusable(*self.problems, Problem(self._file, cause, fix, place=place))

    def raise_problems(self) -> None:
        if self.problems:
            raise Unusable(*self.problems)

    def too_big(self, place: str, what: str) -> NoReturn:
        self.refuse(place, what, "copy just the plan's cells to a new file, or split the plan")

    def note(self, place: str, text: str) -> None:
        self._notes.setdefault(text, []).append(place)

    def notes(self) -> list[str]:
        """Each note once, at the first place that it is true of."""
        notes = []
        for text, places in self._notes.items():
            more = f" (and {len(places) - 1} more)" if places[1:] else ""
            notes.append(f"{places[0]}{more}: {text}" if places[0] else text)
        return notes


def keep_row(sheet: Sheet, number: int, cells: list[str], findings: Findings) -> None:
    if not any(cells):
        return
    if number > MAX_ROWS:
        findings.too_big(sheet.place(number), f"a sheet may have {MAX_ROWS:,} rows")
    if any(cells[MAX_COLUMNS:]):
        findings.too_big(sheet.place(number), f"a sheet may have {MAX_COLUMNS} columns")
    sheet.rows[number] = cells[:MAX_COLUMNS]


def read_csv(data: bytes, findings: Findings, headings: Callable[[Iterable[str]], int]) -> Sheet:
    """`headings` counts the known ones in a row, which shows what separates the cells."""
    save = 'save it as "CSV UTF-8" or as XLSX'
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        findings.refuse(f"line {line}", "the file is neither UTF-8 text nor XLSX", save)
    if "\0" in text:
        findings.refuse("", "the file is neither UTF-8 text nor XLSX", save)
    start = text[: 2**16]

    def fit(delimiter: str) -> tuple[int, int]:
        rows = filter(any, csv.reader(io.StringIO(start, newline=""), delimiter=delimiter))
        top = list(islice(rows, HEADER_WITHIN))
        return max(map(headings, top), default=0), sum(map(len, top))

    delimiter = max(",;\t|", key=fit)
    if text.count(delimiter) > MAX_CELLS:
        findings.too_big("", f"a file may have {MAX_CELLS:,} cells")
    sheet, number = Sheet(""), 0
    lines = io.StringIO(text.rstrip(), newline="")
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
        ):
            if number > 2**20:  # blank rows, past the last that a spreadsheet has
                findings.too_big("", f"a sheet may have {MAX_ROWS:,} rows")
            keep_row(sheet, number, [tidy(cell) for cell in cells], findings)
    except csv.Error as error:
        fix = 'close the quote that opens in this row, and write a quote inside a cell as ""'
        findings.refuse(sheet.place(number + 1), f"this is not valid CSV: {error}", fix)
    return sheet


def tidy(cell: str) -> str:
    """Without what typing and pasting leave and nobody can see: padding, and no-break spaces."""
    cell = cell.strip().strip("\u200b\ufeff").strip()
    return cell.replace("\r\n", "\n").replace("\xa0", " ")
