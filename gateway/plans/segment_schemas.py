"""Writes into a Segment rule what Segment does around it: common rules and unplanned properties."""

from collections.abc import Iterator
from typing import Any

from gateway.validation.dialect import DEFINITIONS, is_note, resolve, types_of
from gateway.validation.model import Schema

_PLACEHOLDERS = ("context", "properties", "traits")
_MERGEABLE = {"type", "properties", "required", "additionalProperties", *DEFINITIONS}


def bare(schema: Schema) -> Schema:
    """Without notes at the top, or the placeholders for sections that it says nothing about.

    A rule that speaks of one section only can be checked straight from an event's bytes.
    """
    kept = {keyword: value for keyword, value in schema.items() if not is_note(keyword)}
    kept["properties"] = {
        name: part
        for name, part in schema.get("properties", {}).items()
        if name not in _PLACEHOLDERS or not is_trivial(part)
    }
    return kept


def is_trivial(schema: Any) -> bool:
    """Whether any object passes."""
    if not isinstance(schema, dict):
        return bool(schema)
    said = {k for k, v in schema.items() if not is_note(k) and (k, v) != ("properties", {})}
    return said <= {"type"} and "object" in (types_of(schema) or ["object"])


def merged(own: Any, common: Any) -> Any:
    """A schema that asks for what both do, as flat as their meaning allows."""
    if own == common or common is True:
        return own
    if not (isinstance(own, dict) and isinstance(common, dict)):
        return {"allOf": [own, common]}
    result, apart = dict(own), {}
    is_simple = all(keyword in _MERGEABLE or is_note(keyword) for keyword in common)
    for keyword, value in common.items():
        if keyword == "properties" and is_simple:
            mine = own.get(keyword, {})
            result[keyword] = mine | {
                name: merged(mine[name], part) if name in mine else part
                for name, part in value.items()
            }
        elif keyword in DEFINITIONS:
            result[keyword] = value | own.get(keyword, {})
        elif keyword == "required":
            result[keyword] = list(dict.fromkeys([*own.get(keyword, ()), *value]))
        elif is_note(keyword) or (keyword not in own and (is_simple or keyword == "type")):
            result.setdefault(keyword, value)
        elif keyword != "type" or types_of(own) != types_of(common):
            apart[keyword] = value
    return result | {"allOf": [*own.get("allOf", ()), apart]} if apart else result


def closed(root: Schema, section: str) -> Schema:
    """`root`, refusing the keys of `section` that it names nowhere, unless it says otherwise."""
    described = root.get("properties", {})
    fields = described.get(section, {"type": "object"})
    if not isinstance(fields, dict):
        return root
    sections = [part.get("properties", {}).get(section) for part in _parts(root, [root])]
    names: Schema = {}
    patterns: Schema = {}
    for part in _parts(root, sections):
        if "additionalProperties" in part or "unevaluatedProperties" in part:
            return root
        names |= {name: {} for name in (*part.get("properties", ()), *part.get("required", ()))}
        patterns |= dict.fromkeys(part.get("patternProperties", ()), True)
    own = fields.get("properties", {})
    fields = fields | {"properties": own | names | own, "additionalProperties": False}
    if patterns:
        fields["patternProperties"] = patterns | fields.get("patternProperties", {})
    return {"type": "object"} | root | {"properties": described | {section: fields}}


def _parts(root: Schema, starts: list[Any]) -> Iterator[Schema]:
    """`starts`, and every subschema that may describe the same value."""
    waiting, seen = list(starts), set()
    while waiting:
        if not isinstance(part := waiting.pop(), dict) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        waiting += [part.get(keyword) for keyword in ("if", "then", "else")]
        for keyword in ("allOf", "anyOf", "oneOf"):
            waiting += part.get(keyword, ())
        for keyword in ("dependencies", "dependentSchemas"):
            waiting += part.get(keyword, {}).values()
        if "$ref" in part:
            waiting.append(resolve(root, part["$ref"])[1])
