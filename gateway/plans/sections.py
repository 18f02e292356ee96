"""Where in a rule's schema its properties or traits are described."""

from typing import Any, cast

from msgspec.structs import replace

from gateway.validation.model import Rule, Schema, Section

USUAL: dict[str, Section] = {
    **dict.fromkeys(("track", "page", "screen"), cast(Section, "properties")),
    **dict.fromkeys(("identify", "group"), cast(Section, "traits")),
}
_ALL: tuple[Section, ...] = ("properties", "traits", "context.traits")


def fields_of(rule: Rule) -> tuple[Section, Schema]:
    """The section that `rule` describes, and its schema: empty if it describes none."""
    for section in (USUAL[rule.type], *_ALL):
        if fields := _inside(rule.schema, section):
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


def message(section: str, fields: Schema, definitions: Schema, needed: bool) -> Schema:
    """The schema of a whole message. Unless the section is `needed`, it may be absent or null."""
    schema = fields if needed or "allOf" in fields else fields | {"type": ["object", "null"]}
    for key in reversed(section.split(".")):
        schema = {"type": "object" if needed else ["object", "null"], "properties": {key: schema}}
        if needed:
            schema["required"] = [key]
    return schema | {"type": "object"} | definitions


def _inside(schema: Any, section: str) -> Schema:
    for key in section.split("."):
        schema = schema.get("properties", {}).get(key) if isinstance(schema, dict) else None
    return schema if isinstance(schema, dict) else {}


def _placed(schema: Any, keys: list[str], fields: Schema) -> Schema:
    if not keys:
        return fields
    outer = schema if isinstance(schema, dict) else {}
    inner = outer.get("properties", {})
    return outer | {"properties": inner | {keys[0]: _placed(inner.get(keys[0]), keys[1:], fields)}}
