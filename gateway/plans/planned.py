"""The properties that a rule plans, as a flat list to set traffic against."""

from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import msgspec

from gateway.fields.paths import EACH, FieldPath
from gateway.plans import presets
from gateway.plans.outline import ANY_TYPE, Outline, Outliner
from gateway.plans.sections import USUAL, fields_of
from gateway.validation.model import Rule, Section

# "either" is an identify call's `traits` or, if it has none, its `context.traits`.
Whereabouts = Section | Literal["either"]

JSON_TYPES: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
_MAX_PATHS = 20_000


@dataclass(frozen=True)
class Planned:
    types: frozenset[str]
    required: bool


@dataclass
class Layout:
    section: Whereabouts
    properties: dict[FieldPath, Planned] = field(default_factory=dict)  # paths within the section
    is_closed: bool = False  # a valid event holds nothing else, presets aside

    @cached_property
    def sections(self) -> list[FieldPath]:
        names = ("traits", "context.traits") if self.section == "either" else (self.section,)
        return [tuple(name.split(".")) for name in names]

    def is_preset(self, kind: str, name: str, path: FieldPath) -> bool:
        """Whether it is something that SDKs add, which the plan has not described."""
        key = str(path[0])
        own = presets.EVENTS.get(name) or presets.PROPERTIES.get(kind, ())
        return key.startswith("#") or (key in own and path[:1] not in self.properties)


def layout_of(kind: str, rule: Rule | None) -> Layout:
    if rule is None:
        return Layout("either" if kind == "identify" else USUAL.get(kind, "properties"))
    section, fields = fields_of(rule)
    layout = Layout("either" if rule.schema_without_traits else section, is_closed=True)
    root = Outliner(rule.schema)(fields)
    waiting: deque[tuple[FieldPath, list[Outline], tuple[Outline, ...]]] = deque([((), [root], ())])
    while waiting and len(layout.properties) < _MAX_PATHS:
        path, outlines, above = waiting.popleft()
        required = {key for outline in outlines for key in _required(outline)}
        members, is_closed = _members(outlines, is_section=not path)
        layout.is_closed &= is_closed
        for step, inner in members.items():
            if not path and layout.is_preset(kind, rule.name, (step,)) and _is_blank(inner):
                continue
            if types := frozenset[str]().union(*map(_types, inner)):
                layout.properties[*path, step] = Planned(types, step in required)
                if any(outline.source is seen.source for outline in inner for seen in above):
                    layout.is_closed = False  # a type that holds itself
                elif types & {"object", "array"}:
                    waiting.append(((*path, step), inner, (*above, *outlines)))
    layout.is_closed &= not waiting
    return layout


def _members(outlines: list[Outline], is_section: bool) -> tuple[dict[Any, list[Outline]], bool]:
    """What they describe inside a value, by step, and whether nothing else may be there."""
    members: dict[Any, list[Outline]] = {}
    is_closed = True
    for outline in outlines:
        parts, types = list(outline.parts()), _types(outline)
        tests = {part.rules.get("if") for part in parts}
        for rules in (part.rules for part in parts if part not in tests):
            for key, inner in rules.get("properties", {}).items():
                members.setdefault(key, []).append(inner)
            for key in rules.get("required", ()):
                members.setdefault(key, [])
            if "items" in rules:
                members.setdefault(EACH, []).append(rules["items"])
            patterns = rules.get("patternProperties", {}).keys()
            is_closed &= patterns <= ({presets.PATTERN} if is_section else set())
        is_closed &= "object" not in types or any(part.is_closed for part in _sure(outline))
        is_closed &= is_section or "array" not in types or "items" in outline.rules
    return {step: inner or [Outline()] for step, inner in members.items()}, is_closed


def _sure(outline: Outline) -> list[Outline]:
    """Those that hold whatever the value is."""
    return [outline, *outline.rules.get("allOf", ())]


def _required(outline: Outline) -> list[str]:
    return [key for part in _sure(outline) for key in part.rules.get("required", ())]


def _is_blank(outlines: list[Outline]) -> bool:
    return all(outline.source is True for outline in outlines)


def _types(outline: Outline) -> frozenset[str]:
    for part in _sure(outline):
        if "enum" in part.rules and "type" not in part.rules:
            values = map(msgspec.json.decode, part.rules["enum"])
            return frozenset(JSON_TYPES[type(value)] for value in values)
        if part.types != ANY_TYPE:
            return part.types
    branches = outline.rules.get("anyOf") or outline.rules.get("oneOf")
    return frozenset[str]().union(*map(_types, branches)) if branches else ANY_TYPE
