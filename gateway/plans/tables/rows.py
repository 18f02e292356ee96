"""Reads rows into a draft. Every layout uses this, once it has said what its columns mean."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from gateway.documents.problems import choose_from
from gateway.plans import sections
from gateway.plans.notes import ENTITY, PII, check_entity
from gateway.plans.tables import cells
from gateway.plans.tables.draft import Event, Node, holds_only_items
from gateway.plans.tables.spelling import Step, from_json, read_path, unquoted
from gateway.plans.tables.table import JSON_COLUMNS, Row, heading_for
from gateway.validation.dialect import find_problems, types_of
from gateway.validation.model import Schema

T = TypeVar("T")

MAX_NESTING = 48
MAX_PROPERTIES = 500_000  # in all events, each level of a nested name counting as one
BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
CONSTRAINTS = ("type", "required", "optional", "enum", "format", "pattern", *BOUNDS)
NOTES = {"title": "title", "description": "description", "tags": "x-tags"}
MARKS = {"entity": ENTITY, "pii": PII}  # notes that only a property has
_ALL_NOTES = (*NOTES.values(), *MARKS.values(), "x-update-method")
# Totals, markup and line breaks, which reach the column of names without being part of one.
_DOUBTFUL = re.compile(r"^(?:(?:grand |sub)?total\b[\W\d]*|\W+)$|[\x00-\x1f`]|\*\*|</", re.I)
_SECTIONS = ("properties", "traits", "context.traits")


def parsed(row: Row, key: str, parse: Callable[[str], T]) -> T | None:
    """None if the cell is blank, or is a problem."""
    if key not in row.cells:
        return None
    try:
        return parse(row.cells[key])
    except cells.Unclear as error:
        row.problem(key, *error.args)
        return None


def _section(cell: str) -> str:
    if cell.lower() not in _SECTIONS:
        raise cells.Unclear(f'unknown section "{cell}"', choose_from(cell, _SECTIONS))
    return cell.lower()


class RowReader:
    def __init__(self, own: bool = False, types: Callable[[str], Schema] = cells.data_type) -> None:
        self.events: dict[tuple[str, str, int], Event] = {}
        self.current: Event | None = None
        self._own = own  # our own sheet, where quotes are ours and an unknown type is a slip
        self._parse_type = types
        self._types: dict[str, Schema] = {}
        self.properties = 0

    def count(self, row: Row, properties: int) -> None:
        self.properties += properties
        if self.properties > MAX_PROPERTIES:
            limit = f"a plan may have {MAX_PROPERTIES:,} properties in all its events"
            row.table.findings.too_big(row.place("property"), limit)

    def text(self, cell: str) -> str:
        return unquoted(cell) if self._own else cell

    def event(self, row: Row) -> Event | None:
        """The event that `row` is about: the one above, if it names none."""
        above, name = self.current, self.text(row.cells.get("event", ""))
        kind = row.cells.get("kind", "").lower()
        if above and not name and kind in ("", above.kind):
            kind, name = above.kind, above.name
        elif above and not kind and name == above.name:
            kind = above.kind
        kind = kind or "track"
        if kind in ("alias", "common"):
            row.note("kind", f'left out a row of the event type "{kind}"')
            self.current = None
            return None
        if kind not in sections.USUAL:
            fix = choose_from(kind, sections.USUAL)
            row.problem("kind", f'unknown event type "{row.cells["kind"]}"', fix)
            return None
        if kind != "track":
            if name and name.lower() != kind:
                row.note("event", f'one rule covers every {kind} call, not just "{name}"')
            name = ""
        elif not name:
            row.problem("event", "this row belongs to no event", "write the event's name")
            return None
        version = parsed(row, "version", cells.version)
        if version is None:
            same = above and (above.kind, above.name) == (kind, name)
            repeats = self._own and "kind" in row.cells  # there, a blank means no version
            version = above.version if above and same and not repeats else 0
        if (kind, name, version) not in self.events:
            if not self._own and _DOUBTFUL.search(name):
                row.note(
                    "event", f"{name!r} is read as an event's exact name; check that it is one"
                )
            self.events[kind, name, version] = Event(kind, name, version, Node(row))
        self.current = self.events[kind, name, version]
        return self.current

    def describe(self, event: Event, row: Row, alone: bool) -> None:
        """Takes the cells about the event. On a row `alone`, with no property, all of them are."""
        found = {f"event_{key}": (key, self._note(row, f"event_{key}")) for key in NOTES}
        if alone:
            found |= {key: (key, self._note(row, key)) for key in NOTES}
        found["category"] = "category", self._note(row, "category")
        found["section"] = "section", parsed(row, "section", _section)
        found["presets"] = "presets", parsed(row, "presets", cells.flag)
        found |= {key: (key, self._json(row, key)) for key in JSON_COLUMNS[1:]}
        for column, (key, value) in found.items():
            if value is not None and event.details.setdefault(key, value) != value:
                if key in (*NOTES, "category"):
                    row.note(column, f"ignored a second {heading_for(key).lower()} of an event")
                else:
                    row.problem(column, "an earlier row of this event differs", "keep only one")
        if alone and self._own:
            if "required" in row.cells:
                row.problem("property", "the property has no name", "write its name")
            if any(key in row.cells for key in (*CONSTRAINTS, "open", "schema")):
                self._declare(event.root, row, "the event", {})
        elif alone and row.cells.get("type", "-").lower() not in cells.NOTHING:
            row.problem("property", "there is a type but no property", "write the property's name")

    def property(self, root: Node, row: Row, name: str) -> None:
        try:
            path: tuple[Step, ...] = read_path(name)
        except ValueError as error:
            fix = 'write parent.child, or put a name that holds a dot in quotes: "a.b"'
            row.problem("property", f'cannot read the name "{name}": {error}', fix)
            return
        if len(path) > MAX_NESTING:
            row.problem("property", f"the name has over {MAX_NESTING} levels", "describe less")
            return
        if name.endswith("[]") and (self._type(row) or {"type": "array"})["type"] == "array":
            row.cells.setdefault("type", "array")
            path = path[:-1]  # `tags[]` of type array is the array, not what is in it
        notes: Schema = {}
        for key, keyword in NOTES.items():
            note = self._note(row, f"property_{key}") or self._note(row, key)
            if note:
                notes[keyword] = note
        if "update" in row.cells:
            notes["x-update-method"] = row.cells["update"]
        self.count(row, len(path))
        node = root.at(path, row)
        self._declare(node, row, f'"{name}"', notes | self._marks(row))

    def _marks(self, row: Row) -> Schema:
        given = {k: row.cells[k] for k in MARKS if k in row.cells}
        if not self._own:
            given = {k: cell for k, cell in given.items() if cell.lower() not in cells.NOTHING}
        marks: Schema = {ENTITY: self.text(given["entity"])} if "entity" in given else {}
        try:
            if marks:
                check_entity(marks[ENTITY])
        except ValueError as error:
            marks = {}
            if self._own:
                row.problem("entity", *error.args)
            else:
                row.note("entity", f"{error.args[0]}: not tracked")
        try:
            return marks | ({PII: True} if "pii" in given and cells.flag(given["pii"]) else {})
        except cells.Unclear as error:
            if self._own:
                row.problem("pii", *error.args)
            else:
                row.note("pii", f"{error.args[0]}: not marked as personal data")
            return marks

    def _declare(self, node: Node, row: Row, label: str, notes: Schema) -> None:
        given = self._json(row, "schema")
        keywords = self._keywords(row)
        for keyword in keywords.keys() & (given or {}).keys():
            cause = f'"{keyword}" is both here and in its own column'
            row.problem("schema", cause, "keep only one")
        keywords |= given or {}
        required = bool(parsed(row, "required", cells.flag))
        if "optional" in row.cells:
            word = row.cells["optional"].lower()
            required = word == "required" or (
                word != "optional" and parsed(row, "optional", cells.flag) is False
            )
        is_open = parsed(row, "open", cells.flag)
        if node.declared:
            before = {k: v for k, v in node.keywords.items() if k not in _ALL_NOTES}
            if (before, node.required, node.is_open) != (keywords, required, is_open):
                cause = f"{label} is described differently in row {node.row.number}"
                row.problem("property", cause, "keep one of the two rows")
            return
        node.row, node.declared, node.keywords = row, True, keywords | notes
        node.typed, node.forbidden = "type" in row.cells, given is False
        node.required, node.is_open = required, is_open

    def _note(self, row: Row, key: str) -> Any:
        if key not in row.cells:
            return None
        return parsed(row, key, cells.words) if key.endswith("tags") else self.text(row.cells[key])

    def _type(self, row: Row) -> Schema:
        cell = row.cells.get("type", "-")
        if cell.lower() in cells.NOTHING:
            return {}
        if cell not in self._types:
            try:
                self._types[cell] = self._parse_type(cell)
            except cells.Unclear as error:
                if self._own:
                    row.problem("type", *error.args)
                else:
                    row.note("type", f'unknown type "{cell}": any value passes')
                return {}
        return self._types[cell]

    def _keywords(self, row: Row) -> Schema:
        schema = dict(self._type(row))
        found: Schema = {}
        for key, cell in row.cells.items():
            if not self._own and cell.lower() in cells.NOTHING:
                continue
            if key in BOUNDS and (bound := parsed(row, key, cells.number)) is not None:
                found[key] = bound
            elif key in ("format", "pattern"):
                found[key] = self.text(cell) if key == "pattern" else cell.lower()
            elif key == "enum":
                # The values listed for an array are those of its items.
                of_items = holds_only_items(schema) and not cell.startswith("[")
                holder = dict(schema.get("items", {})) if of_items else schema
                values = parsed(row, key, lambda text: cells.allowed_values(text, holder))  # noqa: B023
                if values and of_items:
                    schema["items"] = holder | {"enum": values}
                elif values is not None:
                    found[key] = values
        for problem in find_problems(found) if found else ():
            key = str(problem.place[0])
            del found[key]
            if key == "format" and not self._own:
                row.note(key, f"{problem.cause}: not enforced")
            else:
                row.problem(key, problem.cause, problem.fix)
        return schema | found

    def _json(self, row: Row, key: str) -> Any:
        if key not in row.cells:
            return None
        try:
            value = from_json("".join(map(unquoted, row.every(key).values())))
        except ValueError as error:
            row.problem(key, f"this is not JSON: {error}", 'write it like {"multipleOf": 5}')
            return None
        if not isinstance(value, dict) and not (value is False and "property" in row.cells):
            row.problem(key, "this is not a schema", 'write it like {"multipleOf": 5}')
            return None
        # A reference, a message schema, and a bound's draft-04 flag make sense only in the rule.
        problems = [
            problem
            for problem in (find_problems(value) if value and key == "schema" else ())
            if "$ref" not in problem.cause + problem.fix + str(problem.place[-1:])
            and "does nothing without" not in problem.cause
        ]
        for problem in problems:
            row.problem(key, problem.cause, problem.fix)
        return None if problems else value


def review(node: Node, own: bool) -> None:
    """Reports nesting that the types rule out, or that was only inferred from a name."""
    for step, child in node.children.items():
        types = types_of(node.keywords)
        if types and "array" not in types and (step is None or "object" not in types):
            cause = f"this is nested in row {node.row.number}, whose type is {', '.join(types)}"
            fix = 'make that an object or an array, or put a name that holds a dot in quotes: "a.b"'
            child.row.problem("property", cause, fix)
        if not (own or child.declared or step is None or None in child.children):
            text = (
                f'"{step}" has no row, and is taken for an object that holds what follows the dot'
            )
            child.row.note("property", text)
        review(child, own)
