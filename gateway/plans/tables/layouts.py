"""The layouts that are one table: ours, Segment's, RudderStack's and hand-made ones."""

import re
from typing import Any

from gateway.plans import sections
from gateway.plans.tables import cells
from gateway.plans.tables.draft import Node
from gateway.plans.tables.grid import Findings, Sheet
from gateway.plans.tables.rows import CONSTRAINTS, MARKS, NOTES, RowReader, parsed
from gateway.plans.tables.table import JSON_COLUMNS, Row, Table, squeezed

_PREFIXED = [f"{owner}_{note}" for owner in ("event", "property") for note in NOTES]
_ABOUT = (*NOTES, *_PREFIXED, *MARKS)
_COMMON = ("kind", "event", "property", "category", "open", *CONSTRAINTS, *_ABOUT)
_RUDDER_HEADER = 10
_RUDDER = {
    "event": 2,
    "event_description": 3,
    "property": 5,
    "type": 6,
    "property_description": 7,
    "required": 8,
    "pattern": 9,
}
_REQUIRED_LISTS = ("requiredproperties", "requiredparameters", "propertiesrequired")
_NAMES = re.compile(r"(?:\([^()]*\)|[^,;\n|\uff0c\u3001])+")
_ANNOTATED = re.compile(r"([^(:]+)(?:\((.*)\)|: (.+))")


def layout_of(table: Table) -> str:
    columns = table.columns
    if not columns.keys().isdisjoint(("id", "presets", *JSON_COLUMNS)):
        return "gateway-sheet"
    typed = "type" in columns and squeezed(table.heading(columns["type"][0]))
    if "kind" in columns and typed == "propertydatatype":
        return "segment-csv"
    placed = all(columns.get(key) == [_RUDDER[key]] for key in ("event", "property", "type"))
    status = "status" in columns and "pattern" in columns and "property" in columns
    return "rudder-sheet" if "kind" not in columns and (placed or status) else "free-form"


def by_position(sheet: Sheet, findings: Findings) -> Table | None:
    """RudderStack's sheet without known headings, if its types are where they belong."""
    table = Table(sheet, _RUDDER_HEADER, {key: [at] for key, at in _RUDDER.items()}, findings)
    types = table.values("type")
    known = sum(_is_type(cell) for cell in types)
    return table if table.values("event") and known * 2 > len(types) else None


def _is_type(cell: str) -> bool:
    try:
        cells.data_type(cell)
    except cells.Unclear:
        return False
    return True


def read_own(table: Table) -> tuple[RowReader, dict[str, Any]]:
    """Also gives the fields of the plan that its own row sets."""
    table.keep((*_COMMON, "version", "section", "presets", "id", *JSON_COLUMNS))
    reader = RowReader(own=True)
    plan: dict[str, Any] = {}
    for row in table.rows():
        if row.cells.get("kind", "").lower() != "plan":
            _read_row(reader, row)
            continue
        if plan:
            row.problem("kind", "there is already a row for the plan", "keep only one")
        texts = {"event": "name", "id": "id", "description": "description"}
        plan = {field: reader.text(row.cells[k]) for k, field in texts.items() if k in row.cells}
        version = parsed(row, "version", cells.version)
        plan["version"] = 1 if version is None else version
        if parsed(row, "presets", cells.flag) is False:
            plan["exempt_events"] = frozenset()
    return reader, plan


def _read_row(reader: RowReader, row: Row) -> None:
    if row.cells and (event := reader.event(row)):
        reader.describe(event, row, alone="property" not in row.cells)
        if "property" in row.cells:
            reader.property(event.root, row, row.cells["property"])


def read_segment(table: Table) -> RowReader:
    _settle_status(table)
    permitted = table.columns.pop("permitted", [])
    if permitted:
        table.columns["pattern"] = permitted + table.columns.get("pattern", [])
    table.keep((*_COMMON, "version"))
    reader = RowReader()
    for row in table.rows():
        values = row.cells.get("pattern", "") if permitted and "enum" not in row.cells else ""
        if "," in values and not re.search(r"[|\\^$*+?{\[(]", values):
            row.note("pattern", "values with commas between them are read as a list")
            row.cells["enum"] = row.cells.pop("pattern")
        _read_row(reader, row)
    return reader


def read_rudder(table: Table) -> RowReader:
    _settle_status(table)
    _settle_descriptions(table)
    table.keep(_COMMON)
    reader = RowReader()
    for row in table.rows():
        above = reader.current
        if not row.cells or not (event := reader.event(row)):
            continue
        if event is not above and event.root.row is not row:
            row.note("event", f'"{event.name}" is listed again, so it may match either listing')
            event.alternatives.append(event.root)
            event.root = Node(row)
        _read_row(reader, row)
    return reader


def read_free_form(table: Table) -> RowReader:
    table.rename("name", "event")
    _settle_kind(table)
    _settle_status(table)
    _settle_descriptions(table)
    if "property" in table.columns and "properties" in table.columns:
        table.columns["properties"] = table.columns.pop("property") + table.columns["properties"]
    table.keep((*_COMMON, "properties"))
    if table.columns.keys().isdisjoint(("property", "properties")):
        text = 'no column is headed "Property Name" or "Properties", so every property is unplanned'
        table.findings.note(table.sheet.place(table.header), text)
    reader = RowReader()
    for row in table.rows():
        names = _listed_names(row)
        if not (row.cells or names) or not (event := reader.event(row)):
            continue
        if event.kind == "track" and event.name.lower() in sections.USUAL:
            text = (
                f'"{event.name}" is read as a track event; an "Event Type" column can say otherwise'
            )
            row.note("event", text)
        if names[1:] and re.search(r"[,;\n]", row.cells.get("type", "")):
            row.problem("type", "several types for several properties", "give each its own row")
            continue
        if not names:
            reader.describe(event, row, alone=True)
            continue
        reader.describe(event, row, alone=False)
        for listed, required in names:
            name, own_row = _without_aside(listed, required, row)
            reader.property(event.root, own_row, name)
    return reader


def _listed_names(row: Row) -> list[tuple[str, bool]]:
    """Each name in the row, and whether the heading above it says that it is required."""
    names = []
    for index, cell in (row.every("property") | row.every("properties")).items():
        required = squeezed(row.table.heading(index)) in _REQUIRED_LISTS
        for found in _NAMES.findall(cell):
            name = re.sub(r"^[-*•] +", "", found.strip()).strip("`")
            if name and name.lower() not in cells.NOTHING:
                names.append((name, required))
    return names


def _without_aside(name: str, required: bool, row: Row) -> tuple[str, Row]:
    """`total (number, required)` and `total: number` say what columns would."""
    said = row.cells | ({"required": "yes"} if required else {})
    if match := _ANNOTATED.fullmatch(name):
        name = match[1].strip()
        for word in map(str.strip, (match[2] or match[3] or "").split(",")):
            if word.lower() in ("required", "optional"):
                said["required"] = word
            elif _is_type(word):
                said["type"] = word
            else:
                row.note("property", f'ignored "{word}" after the name "{name}"')
    return name, Row(row.table, row.number, said)


def _settle_kind(table: Table) -> None:
    """Only its values show whether a column such as "Type" holds the kind of call."""
    for key in ("kind", "type"):
        values = {value.lower() for value in table.values(key)}
        if not values.isdisjoint(sections.USUAL) and (
            key == "kind" or values <= sections.USUAL.keys()
        ):
            table.rename(key, "kind")
            return
        table.columns.pop("kind", None)


def _settle_status(table: Table) -> None:
    """A status says what is required in some sheets, and how far the work is in others."""
    if any(value.lower() in ("required", "optional") for value in table.values("status")):
        table.rename("status", "required")


def _settle_descriptions(table: Table) -> None:
    """A plain "Description" is the event's unless it follows the name of a single property."""
    columns = table.columns
    first = min(columns.get("property", []) + columns.get("properties", []), default=0)
    single = "property" in columns or "type" in columns
    for key in NOTES:
        for index in columns.pop(key, ()):
            of_event = index < first or not single or f"property_{key}" in columns
            meaning = f"event_{key}" if of_event and f"event_{key}" not in columns else key
            columns.setdefault(meaning, []).append(index)
