"""Tells which kind of spreadsheet a file is, and which of its tabs is the plan."""

from pathlib import PurePath
from typing import Any

from gateway.documents.problems import choose_from
from gateway.plans import presets
from gateway.plans.tables import layouts, thinkingdata
from gateway.plans.tables.grid import MAX_BYTES, Findings, Sheet, read_csv
from gateway.plans.tables.rows import review
from gateway.plans.tables.table import Table, count_headings, find_table
from gateway.plans.tables.workbook import read_workbook
from gateway.validation.model import Plan

_READERS = {
    "segment-csv": layouts.read_segment,
    "rudder-sheet": layouts.read_rudder,
    "free-form": layouts.read_free_form,
}


def read_tables(name: str, data: bytes, sheet: str | None = None) -> tuple[Plan, str, list[str]]:
    """The plan in a CSV or XLSX file, its format, and notes on what was not carried over.

    Raises `Unusable` with all of the file's problems.
    """
    findings = Findings(name)
    sheets = _sheets(data, findings)
    picked = _picked(sheets, sheet, findings)
    fields: dict[str, Any] = {}
    if any(map(thinkingdata.role_of, picked)):
        layout, reader = "thinkingdata", thinkingdata.read(sheets, findings)
        used = list(filter(thinkingdata.role_of, sheets))
    else:
        table = _only_table(picked, findings)
        layout, used = layouts.layout_of(table), [table.sheet]
        if layout == "gateway-sheet":
            reader, fields = layouts.read_own(table)
        else:
            reader = _READERS[layout](table)
    for other in sheets:
        if other.rows and not any(other is one for one in used):
            findings.note("", f'ignored the sheet "{other.name}"')
    events = reader.events.values()
    for event in events:
        for root in (*event.alternatives, event.root):
            review(root, own=layout == "gateway-sheet")
    rules = tuple(event.rule() for event in events)
    findings.raise_problems()
    if not rules and not fields:
        findings.refuse(used[0].place(), "there are no events", "add rows below the header")
    title = fields.get("name") or PurePath(name).stem
    usual: dict[str, Any] = {"id": title, "name": title, "exempt_events": frozenset(presets.EVENTS)}
    return Plan(rules=rules, **usual | fields), layout, findings.notes()


def _sheets(data: bytes, findings: Findings) -> list[Sheet]:
    if len(data) > MAX_BYTES:
        findings.too_big("", f"a spreadsheet may have {MAX_BYTES >> 20} MiB")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        cause = "this is an old XLS file, or a workbook with a password"
        findings.refuse("", cause, "save it as XLSX, without a password")
    if data.startswith(b"PK\x03\x04"):
        return read_workbook(data, findings)
    return [read_csv(data, findings, count_headings)]


def _picked(sheets: list[Sheet], wanted: str | None, findings: Findings) -> list[Sheet]:
    if wanted is None:
        return [sheet for sheet in sheets if not sheet.hidden]
    names = [sheet.name for sheet in sheets]
    if names == [""]:
        findings.refuse("", f'a CSV file has no sheet "{wanted}"', "name no sheet")
    found = [s for s in sheets if s.name.strip().casefold() == wanted.strip().casefold()]
    if not found:
        findings.refuse("", f'there is no sheet "{wanted}"', choose_from(wanted, names))
    return found


def _only_table(sheets: list[Sheet], findings: Findings) -> Table:
    tables = []
    for sheet in sheets:
        table = find_table(sheet, ("event", "object_name"), findings)
        if table and {"object_type", "object_name"} <= table.columns.keys():
            fix = 'copy the events to a sheet with the columns "Event Name" and "Property Name"'
            findings.refuse(sheet.place(table.header), "Amplitude's CSV is not supported", fix)
        if table and table.columns.keys().isdisjoint(("event", "name")):
            table = None
        if table is None or len(table.columns) == 1:  # one known word may be a mere title
            if placed := layouts.by_position(sheet, findings):
                text = "no known headings, so RudderStack's columns are read from row 11 on"
                findings.note(sheet.place(), text)
            table = placed or table
        if table:
            tables.append(table)
    if not tables:
        fix = 'add a header row with "Event Name" and "Property Name"'
        place = sheets[0].place(min(sheets[0].rows, default=1)) if len(sheets) == 1 else ""
        findings.refuse(place, "no column is headed as the names of events", fix)
    if tables[1:]:
        names = ", ".join(f'"{table.sheet.name}"' for table in tables)
        findings.refuse(
            "",
            f"several sheets could be the plan: {names}",
            "pick one with --sheet, or the Sheet field",
        )
    return tables[0]
