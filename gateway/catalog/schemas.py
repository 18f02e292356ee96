"""Finds and changes the properties in a rule's schema.

A plan holds no reference to the catalog. A property is the catalog's if it has the same name and
the same rules of its own, so a version stays self-contained, and same-named properties with
different rules stay distinct.
"""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from gateway.plans.sections import fields_of, with_fields
from gateway.validation.dialect import CLOSERS, DEFINITIONS, is_note, types_of
from gateway.validation.model import Rule, Schema
from gateway.validation.violations import escape

_NESTING = frozenset(("properties", "required", "patternProperties", "allOf", *CLOSERS))
_canonical = msgspec.json.Encoder(order="sorted").encode

# Given a property's name and schema, its new schema.
Rewrite = Callable[[str, Schema], Schema]


def definition(schema: Schema) -> Schema:
    """A property's own rules, without its notes or what is nested in it."""
    own = {key: value for key, value in schema.items() if key not in _NESTING and not is_note(key)}
    if "type" in own:
        own["type"] = types_of({"type": own["type"]})
    if name := referred_type(own):
        own["$ref"] = reference(name)
    if isinstance(items := own.get("items"), dict):
        own["items"] = definition(items)
        if not own["items"]:
            del own["items"]
    return own


def property_key(name: str, own: Schema) -> bytes:
    return _canonical((name, own | {"type": sorted(own["type"])} if "type" in own else own))


def member_key(name: str, schema: Schema) -> bytes:
    """The key of the catalog property that a plan's property is."""
    return property_key(name, definition(schema))


def type_key(name: str, schema: Schema) -> bytes:
    return _canonical((name, {key: value for key, value in schema.items() if not is_note(key)}))


def reference(type_name: str) -> str:
    return f"#/$defs/{quote(escape(type_name), safe='')}"


def referred_type(schema: Schema) -> str | None:
    match unquote(target).split("/") if isinstance(target := schema.get("$ref"), str) else None:
        case ["#", holder, name] if holder in DEFINITIONS:
            return name.replace("~1", "/").replace("~0", "~")
    return None


def redefined(schema: Schema, own: Schema) -> Schema:
    """`schema` with other rules of its own. What is nested stays, while it has a place."""
    types = types_of(own)
    holds_members = "object" in types or not (types or "$ref" in own)
    kept = {k: v for k, v in schema.items() if is_note(k) or (k in _NESTING and holds_members)}
    items, new_items = schema.get("items"), own.get("items", {})
    if "array" in types and isinstance(items, dict) and isinstance(new_items, dict):
        own = own | ({"items": inner} if (inner := redefined(items, new_items)) else {})
    return own | kept


def with_notes(schema: Schema, notes: Schema) -> Schema:
    return {key: value for key, value in (schema | notes).items() if value or key not in notes}


def members(schema: Any) -> Iterator[tuple[str, Schema]]:
    """Every property at any depth, variants included. SDK presets, which are `true`, are not."""
    if not isinstance(schema, dict):
        return
    for name, inner in schema.get("properties", {}).items():
        if isinstance(inner, dict):
            yield name, inner
            if "properties" in inner or "items" in inner or "allOf" in inner:
                yield from members(inner)
    for part in (schema.get("items"), schema.get("then"), *schema.get("allOf", ())):
        yield from members(part)


def rewritten(schema: Any, change: Rewrite) -> Any:
    """`schema` with `change` applied to each of its `members`."""
    if not isinstance(schema, dict):
        return schema
    result = schema | {k: rewritten(schema[k], change) for k in ("items", "then") if k in schema}
    if "allOf" in schema:
        result["allOf"] = [rewritten(part, change) for part in schema["allOf"]]
    if "properties" in schema:
        result["properties"] = {
            name: change(name, rewritten(inner, change)) if isinstance(inner, dict) else inner
            for name, inner in schema["properties"].items()
        }
    return result


def without(schema: Any, path: list[str]) -> Any:
    """`schema` without the property at `path`, and so without what is nested in that."""
    if not isinstance(schema, dict):
        return schema
    name, *rest = path
    result = schema | {k: without(schema[k], path) for k in ("items", "then") if k in schema}
    if "allOf" in schema:
        parts = (p for p in schema["allOf"] if rest or not _depends_on(p, name))
        result["allOf"] = [without(part, path) for part in parts]
        if not result["allOf"]:
            del result["allOf"]
    if name in (declared := schema.get("properties", {})):
        result["properties"] = {
            key: without(inner, rest) if key == name else inner
            for key, inner in declared.items()
            if rest or key != name
        }
    if not rest and name in schema.get("required", ()):
        result["required"] = [key for key in schema["required"] if key != name]
    return result


def _depends_on(part: Any, name: str) -> bool:
    match part:
        case {"if": {"properties": dict(tests)}, "then": dict()}:
            return tests.keys() == {name}
    return False


def types_in(rule: Rule) -> Schema:
    listed = (pair for holder in DEFINITIONS for pair in rule.schema.get(holder, {}).items())
    return {name: schema for name, schema in listed if isinstance(schema, dict)}


def rule_members(rule: Rule) -> Iterator[tuple[str, Schema]]:
    for schema in (fields_of(rule)[1], *types_in(rule).values()):
        yield from members(schema)


def with_types(rule: Rule, change: Callable[[Schema], Schema]) -> Rule:
    """`rule` with `change` applied to each of its mappings of names to types."""

    def changed(schema: Schema) -> Schema:
        return schema | {
            holder: change(schema[holder]) for holder in DEFINITIONS if holder in schema
        }

    other = rule.schema_without_traits
    return msgspec.structs.replace(
        rule, schema=changed(rule.schema), schema_without_traits=other and changed(other)
    )


def rewritten_rule(rule: Rule, change: Rewrite) -> Rule:
    if fields := fields_of(rule)[1]:
        rule = with_fields(rule, rewritten(fields, change))
    return with_types(rule, lambda types: {n: rewritten(s, change) for n, s in types.items()})


def referred_types(value: Any) -> Iterator[str]:
    """The names of the custom types that a schema refers to, anywhere in it."""
    if isinstance(value, dict):
        if name := referred_type(value):
            yield name
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from referred_types(inner)
