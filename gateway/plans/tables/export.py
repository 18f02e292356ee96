"""A plan as rows. A keyword goes to its column if it reads back the same, or else into JSON."""

from collections.abc import Iterator
from typing import Any

from gateway.plans import presets, sections
from gateway.plans.notes import PII
from gateway.plans.tables import cells
from gateway.plans.tables.draft import ROWS, closing_keyword, holds_only_items, swapped
from gateway.plans.tables.rows import BOUNDS, MARKS, MAX_NESTING, NOTES
from gateway.plans.tables.spelling import Step, quoted, to_json, write_path
from gateway.validation.dialect import DEFINITIONS, types_of
from gateway.validation.model import Plan, Rule, Schema

Cells = dict[str, str]  # by what the column means

MAX_CELL = 32_000  # Excel holds 32,767 characters


def plan_rows(plan: Plan) -> tuple[list[Cells], list[str]]:
    notes = []
    exempts = plan.exempt_events >= presets.EVENTS.keys()
    if lost := plan.exempt_events - (presets.EVENTS.keys() if exempts else set()):
        notes.append(f"left out that these events need no rule: {', '.join(sorted(lost))}")
    rows = [
        {"kind": "plan", "event": quoted(plan.name), "id": quoted(plan.id)}
        | {"version": str(plan.version), "description": quoted(plan.description)}
        | {"presets": _yes(exempts)}
    ]
    seen = set()
    for rule in plan.rules:
        key = rule.type, rule.name, rule.version
        if (
            key in seen
            or rule.type not in sections.USUAL
            or (rule.type == "track") != bool(rule.name)
        ):
            notes.append(f'left out a {rule.type} rule "{rule.name}" that no event is judged by')
            continue
        seen.add(key)
        # On every row, so that sorting and filtering keep a property with its event.
        owner = {"kind": rule.type, "event": quoted(rule.name), "version": str(rule.version or "")}
        rows += [owner | row for row in _rule_rows(rule)]
    return rows, notes


def _yes(value: bool) -> str:
    return "yes" if value else "no"


def _rule_rows(rule: Rule) -> list[Cells]:
    section, fields = sections.fields_of(rule)
    head = {
        "title": quoted(rule.display_name),
        "description": quoted(rule.description),
        "tags": _list_cell(list(rule.tags)),
        "category": quoted(rule.category),
    }
    other = rule.schema_without_traits
    definitions = {key: rule.schema[key] for key in DEFINITIONS if key in rule.schema}
    plain = fields | {"type": "object"}

    def usual(name: str) -> Schema:
        return sections.message(name, plain, definitions, "required" in plain)

    is_usual = usual(section) == rule.schema
    if is_usual:
        fields = plain
        head["message"] = to_json(definitions) if definitions else ""
    else:
        head["message"] = _message_cell(rule.schema, section, fields)
    either = is_usual and (rule.type, section) == ("identify", "traits")
    if not (either and other == usual("context.traits")):
        if section != sections.USUAL[rule.type] or rule.type == "identify":
            head["section"] = section
        if other is not None:
            head["context"] = _message_cell(other, "context.traits", fields)
    if fields.get(closing_keyword(fields)) is False:
        bare = _without_presets(fields, rule)
        head["presets"] = _yes(bare is not None)
        fields = fields if bare is None else bare
    own, *below = _node_rows(fields, ())
    if own["type"] == "object":
        del own["type"]
    return [head | own, *below]


def _message_cell(schema: Schema, section: str, fields: Schema) -> str:
    marked = swapped(schema, section, fields, ROWS) or schema
    # Definitions alone would ask for the usual message around the rows.
    return to_json(marked | {"properties": {}} if marked.keys() <= set(DEFINITIONS) else marked)


def _without_presets(fields: Schema, rule: Rule) -> Schema | None:
    """What `presets.allowing` made `fields` from, if it did."""
    added = presets.allowing({}, rule.type, rule.name)["properties"]
    own = fields.get("properties", {})
    bare = {key: value for key, value in fields.items() if key != "patternProperties"}
    bare["properties"] = {k: v for k, v in own.items() if not (k in added and v is True)}
    return bare if presets.allowing(bare, rule.type, rule.name) == fields else None


def _node_rows(schema: Any, path: tuple[Step, ...], required: bool = False) -> Iterator[Cells]:
    row = {"property": write_path(path)} if path else {}
    if path and path[-1] is not None:
        row["required"] = _yes(required)
    if isinstance(schema, bool):
        yield row | {"type": "any", "schema": "" if schema else '"false"'}
        return
    rest = dict(schema)
    row |= _constraint_cells(rest)
    if path:  # an event's row has the notes of its rule in these columns
        row |= _note_cells(rest)
    types = types_of({"type": schema["type"]}) if "type" in schema else ["object", "array"]
    members: Schema = {}
    items = None
    if len(path) < MAX_NESTING:
        if "object" in types:
            members = rest.pop("properties", {})
        if "array" in types and isinstance(rest.get("items"), dict):
            items = rest.pop("items")
    needed = rest.get("required", ())
    if needed and not (left := [name for name in needed if name not in members]):
        del rest["required"]
    elif needed:
        rest["required"] = left
    if rest.get(closing := closing_keyword(rest)) is False:
        del rest[closing]
        row["open"] = "no"
    elif members or not path:
        row["open"] = "yes"
    yield row | {"schema": to_json(rest) if rest else ""}
    for name, member in members.items():
        yield from _node_rows(member, (*path, name), name in needed)
    if items is not None:
        yield from _node_rows(items, (*path, None))


def _constraint_cells(rest: Schema) -> Cells:
    """Takes the keywords that have columns out of `rest`."""
    typed = {"type": rest.pop("type")} if "type" in rest else {}
    row = {"type": ", ".join(types_of(typed)) or "any"}
    row |= {key: to_json(rest.pop(key)) for key in BOUNDS if key in rest}
    for key in ("format", "pattern"):
        if rest.get(key) and len(cell := quoted(rest[key])) <= MAX_CELL:
            row[key] = cell
            del rest[key]
    if "enum" in rest and len(cell := _enum_cell(rest["enum"], typed)) <= MAX_CELL:
        row["enum"] = cell
        del rest["enum"]
    return row


def _note_cells(rest: Schema) -> Cells:
    row = {}
    for key, keyword in (NOTES | MARKS).items():
        note, cell = rest.get(keyword), ""
        if keyword == PII:
            cell = "yes" if note is True else ""
        elif key != "tags" and isinstance(note, str):
            cell = quoted(note)
        elif key == "tags" and isinstance(note, list | tuple):
            cell = _list_cell(list(note)) if all(isinstance(tag, str) for tag in note) else ""
        if 0 < len(cell) <= MAX_CELL:
            row[key] = cell
            del rest[keyword]
    return row


def _enum_cell(values: list[Any], typed: Schema) -> str:
    cell = ", ".join(v if isinstance(v, str) else to_json(v) for v in values if v is not None)
    if cell and cell == quoted(cell) and not holds_only_items(typed):
        try:
            if to_json(cells.allowed_values(cell, typed)) == to_json(values):
                return cell
        except cells.Unclear:
            pass  # values of another type than the property's, which only JSON can say
    return to_json(values)


def _list_cell(words: list[str]) -> str:
    cell = ", ".join(words)
    plain = cell == quoted(cell) and not cell.startswith("[") and cells.words(cell) == words
    return cell if plain else to_json(words)
