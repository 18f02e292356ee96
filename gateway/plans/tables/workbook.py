"""An XLSX file as sheets of text. Its size is judged before any of it is parsed."""

import io
import re
import warnings
import zipfile
from datetime import date, datetime, time
from typing import Any

from gateway.documents.problems import Unusable
from gateway.plans.tables.grid import MAX_CELLS, MAX_COLUMNS, Findings, Sheet, keep_row, tidy

MAX_INFLATED = 128 * 2**20
MAX_TAGS = 6_000_000
MAX_OTHER_TAGS = 300_000  # styles and the like, which cost far more to load than cells
MAX_PARTS = 2_000
MAX_MERGED = 1_000_000

_MERGE = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]{1,3}\d{1,9}:[A-Z]{1,3}\d{1,9})")
_UNCOMPUTED = re.compile(rb'<c r="([A-Z]+\d+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>|</c>)')
_CELL_PARTS = re.compile(r"worksheets/|sharedStrings|calcChain|media/|pivotCache")


def read_workbook(data: bytes, findings: Findings) -> list[Sheet]:
    import openpyxl  # slow to import, and most processes never see a workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
            _weigh(archive, findings)
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
            reader = _Reader(archive, findings)
            return [reader.sheet(tab) for tab in book.worksheets]
    except Unusable:
        raise
    except Exception as error:  # openpyxl lets out whatever a damaged part happens to cause
        cause = f"the file is damaged, or is not an XLSX workbook ({str(error)[:200]})"
        findings.refuse("", cause, "open it in a spreadsheet program and save it as XLSX")


def _weigh(archive: zipfile.ZipFile, findings: Findings) -> None:
    parts = archive.infolist()
    if len(parts) > MAX_PARTS or sum(part.file_size for part in parts) > MAX_INFLATED:
        limit = f"{MAX_INFLATED >> 20} MiB in {MAX_PARTS:,} parts"
        findings.too_big("", f"a workbook may unpack to {limit}")
    tags = other = 0
    for part in parts:
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("unusual compression")
        with archive.open(part) as stream:
            content = stream.read(part.file_size)  # a size that lies is never inflated past
        if b"<!ENTITY" in content.replace(b"\0", b""):
            raise ValueError("it declares XML entities")
        count = content.count(b"<") - content.count(b"</")
        tags += count
        other += 0 if _CELL_PARTS.search(part.filename) else count
        if tags > MAX_TAGS or other > MAX_OTHER_TAGS:
            limit = f"{MAX_TAGS:,} XML elements, {MAX_OTHER_TAGS:,} of them outside its cells"
            findings.too_big("", f"a workbook may have {limit}")


class _Reader:
    """Keeps count across tabs: a small file can name one cell, text or part many times."""

    def __init__(self, archive: zipfile.ZipFile, findings: Findings) -> None:
        self._archive, self._findings = archive, findings
        self._cells = self._characters = self._merged = 0
        self._parts: set[str] = set()

    def sheet(self, tab: Any) -> Sheet:
        sheet = Sheet(tab.title, hidden=tab.sheet_state != "visible")
        if (part := tab._worksheet_path) in self._parts:
            raise ValueError("two tabs share their cells")
        self._parts.add(part)
        # openpyxl's streaming reader tells of neither merged cells nor formulas without a value.
        source = self._archive.read(part)
        merges = self._merges(sheet, source)
        for cell in _UNCOMPUTED.findall(source):
            place = f"{sheet.place()}, cell {cell.decode()}"
            self._findings.note(place, "a formula with no saved value is read as blank")
        tab.reset_dimensions()  # the declared ones are often wrong
        for number, values in enumerate(tab.iter_rows(values_only=True), 1):
            cells = ["" if value is None else _text(value) for value in values]
            self._count(sheet, len(cells) or 4, sum(map(len, cells)))
            keep_row(sheet, number, cells, self._findings)
        for merge in merges:
            self._fill(sheet, *merge)
        return sheet

    def _count(self, sheet: Sheet, cells: int, characters: int) -> None:
        self._cells += cells
        self._characters += characters
        if self._cells > MAX_CELLS or self._characters > MAX_INFLATED:
            limit = f"{MAX_CELLS:,} cells and {MAX_INFLATED >> 20} MiB of text"
            self._findings.too_big(sheet.place(), f"a workbook may have {limit}")

    def _merges(self, sheet: Sheet, source: bytes) -> list[tuple[int, int, int, int]]:
        from openpyxl.utils import range_boundaries

        merges = []
        for match in _MERGE.finditer(source):
            left, top, right, bottom = (n or 1 for n in range_boundaries(match[1].decode()))
            self._merged += (abs(right - left) + 1) * (abs(bottom - top) + 1)
            if self._merged > MAX_MERGED:
                place = f"{sheet.place()}, cells {match[1].decode()}"
                self._findings.too_big(place, f"merged ranges may cover {MAX_MERGED:,} cells")
            merges.append((left - 1, top, right - 1, bottom))
        return merges

    def _fill(self, sheet: Sheet, left: int, top: int, right: int, bottom: int) -> None:
        """A merged cell counts for each of its rows, and for its first column only."""
        first = sheet.rows.get(top, [])
        if left >= min(len(first), MAX_COLUMNS) or not first[left]:
            return
        if right - left > 1 and sum(map(bool, first)) == 1:
            sheet.banners.add(top)
            return
        for number in range(top + 1, bottom + 1):
            if row := sheet.rows.get(number):
                row += [""] * (left + 1 - len(row))
                row[left] = first[left]
                self._count(sheet, 1, len(first[left]))


def _text(value: object) -> str:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.isoformat() if isinstance(value, date | time) else str(value)
