"""Notes on properties that the gateway acts on, and where in an event those properties are."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

import msgspec

from gateway.events.limits import MAX_NAME
from gateway.fields.paths import EACH, FieldPath
from gateway.validation.dialect import resolve
from gateway.validation.model import Rule, Schema

ENTITY = "x-entity"
PII = "x-pii"

_MAX_PARTS = 50_000  # definitions that share definitions can unfold without bound
_ENTITY_NAME = re.compile(r"[^\W_][\w .-]{0,63}")


def check_entity(name: str) -> None:
    """Raises `ValueError(cause, fix)` if `name` cannot be that of an entity type."""
    if not _ENTITY_NAME.fullmatch(name):
        fix = "use 1 to 64 letters, digits, spaces, dots, dashes or underscores"
        raise ValueError(
            f'"{name[:MAX_NAME]}" cannot name an entity type',
            f"{fix}, starting with a letter or digit",
        )


def noted_paths(schema: Schema, note: str) -> list[tuple[FieldPath, Any]]:
    """Each place that has `note`, with its value, shallowest first.

    A type that holds itself is entered once on a path.
    """
    if note.encode() not in msgspec.json.encode(schema):
        return []
    found: list[tuple[FieldPath, Any]] = []
    waiting: deque[tuple[Any, FieldPath, tuple[str, ...]]] = deque([(schema, (), ("#",))])
    for _ in range(_MAX_PARTS):
        if not waiting:
            break
        part, steps, entered = waiting.popleft()
        if not isinstance(part, dict):
            continue
        if "$ref" in part and part["$ref"] not in entered:
            target = resolve(schema, part["$ref"])[1]
            if isinstance(target, dict) and note in part:  # the property's word beats its type's
                target, part = target | {note: part[note]}, part | {note: None}
            waiting.append((target, steps, (*entered, part["$ref"])))
        if steps and (value := part.get(note)):
            found.append((steps, value))
        waiting += ((inner, (*steps, *more), entered) for more, inner in _inside(part))
    return list({(steps, repr(value)): (steps, value) for steps, value in found}.values())


def noted_in(rule: Rule, note: str) -> list[tuple[FieldPath, Any]]:
    """The same for a rule. SDKs put an identify call's traits in either of two places."""
    found = noted_paths(rule.schema, note) + noted_paths(rule.schema_without_traits or {}, note)
    for steps, value in list(found) if rule.type == "identify" else ():
        if steps[0] == "traits":
            found.append((("context", *steps), value))
        elif steps[:2] == ("context", "traits"):
            found.append((steps[1:], value))
    return [pair for index, pair in enumerate(found) if pair not in found[:index]]


def marked_like(olds: list[Any], new: Any) -> Any:
    """`new`, with the marks that any of `olds` has at the same path."""
    if not isinstance(new, dict):
        return new
    parts = [part for old in olds for part in _in_place(old)]
    marks = {note: part[note] for part in parts for note in (PII, ENTITY) if part.get(note)}
    return _marked_within(parts, new) | {n: mark for n, mark in marks.items() if not new.get(n)}


def _marked_within(parts: list[Schema], new: Any) -> Any:
    if not (parts and isinstance(new, dict)):
        return new
    result = dict(new)
    if "properties" in new:
        result["properties"] = {
            name: marked_like([part.get("properties", {}).get(name) for part in parts], inner)
            for name, inner in new["properties"].items()
        }
    if "items" in new:
        result["items"] = marked_like([part.get("items") for part in parts], new["items"])
    if "allOf" in new:
        result["allOf"] = [_marked_within(parts, part) for part in new["allOf"]]
    if "then" in new:
        result["then"] = _marked_within(parts, new["then"])
    return result


def _in_place(schema: Any) -> Iterator[Schema]:
    """`schema`, and its parts that describe the same value."""
    if isinstance(schema, dict):
        yield schema
        yield from (p for steps, inner in _inside(schema) if not steps for p in _in_place(inner))


def _inside(schema: Schema) -> Iterator[tuple[FieldPath, Any]]:
    """Each subschema that describes a value, and the steps to that value."""
    for name, inner in schema.get("properties", {}).items():
        yield (name,), inner
    for keyword in ("prefixItems", "items", "additionalItems", "contains"):
        if isinstance(items := schema.get(keyword), list):
            yield from (((position,), inner) for position, inner in enumerate(items))
        elif items:
            yield (EACH,), items
    for keyword in ("allOf", "anyOf", "oneOf"):
        yield from (((), inner) for inner in schema.get(keyword, ()))
    for keyword in ("dependentSchemas", "dependencies"):
        yield from (((), inner) for inner in schema.get(keyword, {}).values())
    yield from (((), schema[keyword]) for keyword in ("then", "else") if keyword in schema)
