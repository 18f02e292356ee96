"""Where in a rule's schema its properties or traits are described."""

from typing import Any

from msgspec.structs import replace

from gateway.validation.dialect import is_open
from gateway.validation.model import Rule, Schema, Section

USUAL: dict[str, Section] = {
    **dict.fromkeys(("track", "page", "screen"), "properties"),
    **dict.fromkeys(("identify", "group"), "traits"),
}
_ALL: tuple[Section, ...] = ("properties", "traits", "context.traits")


def fields_of(rule: Rule) -> tuple[Section, Schema]:
    """The section that `rule` describes, and its schema: empty if it describes none."""
    for section in (USUAL[rule.type], *_ALL):
        if fields := inside(rule.schema, section):
            return section, fields
    return USUAL[rule.type], {}


def with_fields(rule: Rule, fields: Schema) -> Rule:
    """`rule` with another schema for its section, and all else as it was."""
    other = rule.schema_without_traits
    return replace(
        rule,
        schema=_placed(rule.schema, fields_of(rule)[0].split("."), fields),
        schema_without_traits=other and _placed(other, ["context", "traits"], fields),
    )


def with_section(rule: Rule, section: Section, fields: Schema) -> Rule:
    """`rule` with `fields` at `section`, in place of its own section. The rest stays."""
    was, before = fields_of(rule)
    rest = _without(requiring(rule, False).schema, was.split(".")) if before else rule.schema
    schema = _joined(rest, message(section, fields, {}, False), section.split("."))
    return replace(rule, schema=schema, schema_without_traits=None)


def requiring(rule: Rule, needed: bool) -> Rule:
    """`rule` with its section one that every event must have, or may leave out."""

    def along(schema: Schema, keys: list[str]) -> Schema:
        if not keys:
            return schema | {"type": "object"} if needed else schema
        inner = schema["properties"] | {keys[0]: along(schema["properties"][keys[0]], keys[1:])}
        required = [key for key in schema.get("required", ()) if key != keys[0]] + keys[:needed]
        rest = {key: value for key, value in along(schema, []).items() if key != "required"}
        return rest | {"properties": inner} | ({"required": required} if required else {})

    other = rule.schema_without_traits
    return replace(
        rule,
        schema=along(rule.schema, fields_of(rule)[0].split(".")),
        schema_without_traits=other and along(other, ["context", "traits"]),
    )


def message(section: str, fields: Schema, definitions: Schema, needed: bool) -> Schema:
    """The schema of a whole message. Unless the section is `needed`, it may be absent or null."""
    schema = fields if needed or "allOf" in fields else fields | {"type": ["object", "null"]}
    for key in reversed(section.split(".")):
        schema = {"type": "object" if needed else ["object", "null"], "properties": {key: schema}}
        if needed:
            schema["required"] = [key]
    return schema | {"type": "object"} | definitions


def inside(schema: Any, section: str) -> Schema:
    for key in section.split("."):
        schema = schema.get("properties", {}).get(key) if isinstance(schema, dict) else None
    return schema if isinstance(schema, dict) else {}


def _placed(schema: Any, keys: list[str], fields: Schema) -> Schema:
    if not keys:
        return fields
    outer = schema if isinstance(schema, dict) else {}
    inner = outer.get("properties", {})
    return outer | {"properties": inner | {keys[0]: _placed(inner.get(keys[0]), keys[1:], fields)}}


def _without(schema: Schema, keys: list[str]) -> Schema:
    inner = dict(schema["properties"])
    left = _without(inner[keys[0]], keys[1:]) if keys[1:] else {}
    inner[keys[0]] = left
    if left.keys() <= {"type"} and is_open(schema):
        del inner[keys[0]]
    rest = {key: value for key, value in schema.items() if key != "properties"}
    return rest | ({"properties": inner} if inner else {})


def _joined(schema: Any, new: Schema, keys: list[str]) -> Schema:
    """`schema` with what `new` has at `keys`, and with what it lacks on the way there."""
    if not (keys and isinstance(schema, dict)):
        return new
    inner = schema.get("properties", {})
    joined = _joined(inner.get(keys[0]), new["properties"][keys[0]], keys[1:])
    return new | schema | {"properties": inner | {keys[0]: joined}}
