"""ThinkingData's workbook: events, super properties and user data, each on a tab of its own."""

from gateway.plans.tables import cells
from gateway.plans.tables.draft import Event, Node
from gateway.plans.tables.grid import Findings, Sheet
from gateway.plans.tables.rows import NOTES, RowReader
from gateway.plans.tables.table import Row, find_table, squeezed
from gateway.validation.model import Schema

_TABS = {
    **dict.fromkeys(("eventdata", "事件数据"), "events"),
    **dict.fromkeys(("superproperty", "superproperties", "公共事件属性"), "common"),
    **dict.fromkeys(("userdata", "用户数据"), "users"),
}
_PROPERTY = ("property", "type", "required", *NOTES, *(f"property_{note}" for note in NOTES))
_COLUMNS = {
    "events": ("event", *(f"event_{note}" for note in NOTES), *_PROPERTY),
    "common": _PROPERTY,
    "users": ("update", *_PROPERTY),
}
# ThinkingData's SDKs write a space before the time, and other SDKs a T.
_TIME = r"^\d{4}-\d{2}-\d{2}([ T]\d{2}:\d{2}:\d{2}(\.\d+)?(Z|[+-]\d{2}:?\d{2})?)?$"


def role_of(sheet: Sheet) -> str | None:
    return _TABS.get(squeezed(sheet.name)) if sheet.name.startswith("#") else None


def _data_type(cell: str) -> Schema:
    schema = cells.data_type(cell)
    if schema.get("format") in ("date", "date-time"):
        return {"type": schema["type"], "pattern": _TIME}
    return schema


def read(sheets: list[Sheet], findings: Findings) -> RowReader:
    rows: dict[str, list[Row]] = {role: [] for role in _COLUMNS}
    for sheet in sheets:
        if not (role := role_of(sheet)) or not sheet.rows:
            continue
        needed = "event" if role == "events" else "property"
        if table := find_table(sheet, (needed,), findings):
            table.keep(_COLUMNS[role])
            rows[role] += [row for row in table.rows() if row.cells]
        else:
            fix = f'head a column "{needed.title()} Name"'
            findings.problem(sheet.place(1), "there is no header row", fix)
    reader = RowReader(types=_data_type)
    for row in rows["events"]:
        if event := reader.event(row):
            reader.describe(event, row, alone="property" not in row.cells)
            if "property" in row.cells:
                reader.property(event.root, row, row.cells["property"])
    before = reader.properties
    if common := _properties(reader, rows["common"]):
        reader.count(common.row, (reader.properties - before) * len(reader.events))
        for event in reader.events.values():
            event.root.children = common.children | event.root.children
    if traits := _properties(reader, rows["users"]):
        reader.events["identify", "", 0] = Event("identify", "", 0, traits)
    return reader


def _properties(reader: RowReader, rows: list[Row]) -> Node | None:
    if not rows:
        return None
    root = Node(rows[0])
    for row in rows:
        if "property" in row.cells:
            reader.property(root, row, row.cells["property"])
        else:
            row.problem("property", "the property has no name", "write its name")
    return root
