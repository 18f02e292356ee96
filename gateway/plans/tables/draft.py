"""A plan as its rows describe it, and the rules that it becomes."""

from dataclasses import dataclass, field
from typing import Any

from gateway.plans import presets, sections
from gateway.plans.tables.spelling import Step
from gateway.plans.tables.table import Row
from gateway.validation.dialect import DEFINITIONS, find_problems, types_of
from gateway.validation.model import Rule, Schema

ROWS = "(rows)"  # in a message schema, stands for what the rule's rows describe
_COMBINING = ("allOf", "anyOf", "oneOf", "if", "$ref", "dependentSchemas", "dependencies")


def closing_keyword(schema: Schema) -> str:
    """Properties that a variant brings are planned too, which only one of the two can see."""
    combined = any(keyword in schema for keyword in _COMBINING)
    return "unevaluatedProperties" if combined else "additionalProperties"


def holds_only_items(schema: Schema) -> bool:
    types = types_of(schema)
    return "array" in types and "object" not in types


@dataclass(slots=True)
class Node:
    """A property, the items of an array, or the section that holds an event's properties."""

    row: Row
    declared: bool = False  # has a row of its own, not just rows below it
    keywords: Schema = field(default_factory=dict)
    typed: bool = False  # even if as "any"
    forbidden: bool = False
    required: bool = False
    is_open: bool | None = None
    children: dict[Step, "Node"] = field(default_factory=dict)

    def at(self, path: tuple[Step, ...], row: Row) -> "Node":
        node = self
        for step in path:
            if step not in node.children:
                node.children[step] = Node(row)
            node = node.children[step]
        return node

    def schema(self, is_open: bool = False, is_section: bool = False) -> Any:
        if self.forbidden:
            return False
        schema = dict(self.keywords)
        is_open = is_open if self.is_open is None else self.is_open
        members = {name: node for name, node in self.children.items() if name is not None}
        items = self.children.get(None)
        if members and holds_only_items(schema):  # `products.sku` for `products.$.sku`
            items = items or Node(self.row)
            items.children |= members.items()
            members = {}
        if not self.typed and "type" not in schema and (members or items or is_section):
            schema["type"] = "array" if items and not members else "object"
        if items:
            implied = schema.get("items")
            if isinstance(implied, dict):
                items.keywords = implied | items.keywords
            schema["items"] = items.schema(is_open)
        if members:
            own = {name: node.schema(is_open) for name, node in members.items()}
            schema["properties"] = schema.get("properties", {}) | own
        if required := [name for name, node in members.items() if node.required]:
            schema["required"] = list(dict.fromkeys([*required, *schema.get("required", ())]))
        if not is_open and (members or is_section or self.is_open is False):
            schema.setdefault(closing_keyword(schema), False)
        return schema


@dataclass
class Event:
    kind: str
    name: str
    version: int
    root: Node
    # By column: the rule's notes, and its section, presets and message schemas.
    details: dict[str, Any] = field(default_factory=dict)
    alternatives: list[Node] = field(default_factory=list)  # of which a message matches any

    def rule(self) -> Rule:
        details = self.details
        options = [self._fields(node) for node in (*self.alternatives, self.root)]
        fields = {"type": "object", "anyOf": options} if options[1:] else options[0]
        needed = all("required" in option for option in options)
        section = details.get("section") or sections.USUAL[self.kind]
        schema = self._message("message", section, fields, needed)
        other = None
        if "context" in details:
            other = self._message("context", "context.traits", fields, needed)
        elif self.kind == "identify" and "section" not in details:
            other = self._message("message", "context.traits", fields, needed)
        checked = {"message": schema} | ({"context": other} if other else {})
        for column, whole in checked.items():
            for problem in find_problems(whole):
                cause = f"{problem.cause} (at /{'/'.join(map(str, problem.place))})"
                self.root.row.problem(column if column in details else "event", cause, problem.fix)
        return Rule(
            type=self.kind,
            name=self.name,
            version=self.version,
            schema=schema,
            schema_without_traits=other,
            display_name=details.get("title", ""),
            description=details.get("description", ""),
            tags=tuple(details.get("tags", ())),
            category=details.get("category", ""),
        )

    def _fields(self, node: Node) -> Schema:
        fields: Schema = node.schema(is_section=True)
        if node.is_open or not self.details.get("presets", True):
            return fields
        allowing = presets.allowing(fields, self.kind, self.name)
        allowing["patternProperties"] |= fields.get("patternProperties", {})
        return allowing

    def _message(self, column: str, section: str, fields: Schema, needed: bool) -> Schema:
        given: Schema = self.details.get(column, {})
        if given.keys() <= set(DEFINITIONS):
            return sections.message(section, fields, given, needed)
        if (filled := swapped(given, section, ROWS, fields)) is not None:
            return filled
        if column == "message" and self.root.children:
            cause = f'the message schema has no "{ROWS}" at {section}, so its rows would not count'
            self.root.row.problem(column, cause, f'put "{ROWS}" there, or clear the cell')
        return given


def swapped(schema: Any, section: str, old: Any, new: Any) -> Schema | None:
    """`schema` with `new` as the schema of `section`; None unless `old` is there."""
    key, _, rest = section.partition(".")
    members = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(members, dict) or key not in members:
        return None
    inner = swapped(members[key], rest, old, new) if rest else new if members[key] == old else None
    return None if inner is None else {**schema, "properties": members | {key: inner}}
