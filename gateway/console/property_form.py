"""A property's schema as the fields of a form, and back.

Only a field that was changed is written, so whatever the form cannot say stays as it is.
"""

from contextlib import suppress
from typing import Any

import msgspec

from gateway.errors import Invalid
from gateway.events.codec import DECODE_ERRORS
from gateway.plans.editing import with_unplanned, written_out
from gateway.plans.notes import ENTITY, PII, check_entity
from gateway.plans.planned import JSON_TYPES
from gateway.validation.dialect import (
    CLOSERS,
    TYPES,
    find_problems,
    is_note,
    is_number,
    is_open,
    types_of,
)
from gateway.validation.formats import INTEGER_FORMATS
from gateway.validation.model import Schema

Fields = dict[str, str]

PATTERNS = {
    "Digits only": r"^[0-9]+$",
    "Letters and digits": r"^[A-Za-z0-9]+$",
    "snake_case": r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$",
    "Not blank": r"\S",
    "Country code, like DE": r"^[A-Z]{2}$",
    "Currency code, like EUR": r"^[A-Z]{3}$",
    "Language, like en or en-GB": r"^[a-z]{2,3}(-[A-Z]{2})?$",
    "Phone number, like +4930123456": r"^\+[1-9][0-9]{6,14}$",
    "Version, like 1.4.2": r"^[0-9]+\.[0-9]+\.[0-9]+$",
    "Web address": r"^https?://\S+$",
    "Hex colour, like #1a2b3c": r"^#[0-9A-Fa-f]{6}$",
}
# By the type that they are about: keywords that hold a number, and their words.
LIMITS = {
    "string": {"minLength": "Shortest length", "maxLength": "Longest length"},
    "number": {
        "minimum": "At least",
        "maximum": "At most",
        "exclusiveMinimum": "Above",
        "exclusiveMaximum": "Below",
        "multipleOf": "Multiple of",
    },
    "array": {"minItems": "Fewest items", "maxItems": "Most items"},
}
_LABELS = {keyword: words for own in LIMITS.values() for keyword, words in own.items()}
_TEXTS = ("title", "description", ENTITY, "format", "pattern")
_FLAGS = (PII, "uniqueItems")
_ABOUT = {
    "string": ("pattern", *LIMITS["string"]),
    "number": tuple(LIMITS["number"]),
    "array": ("items", "uniqueItems", *LIMITS["array"]),
    "object": ("properties", "required", *CLOSERS),
}
_RANGES = (("minLength", "maxLength"), ("minimum", "maximum"), ("minItems", "maxItems"))
_SAID = {"type", "nullable", "enum", "format", *(k for own in _ABOUT.values() for k in own)}

NAMES = (*_TEXTS, *_FLAGS, *_LABELS, "enum", "unplanned")


def joined(types: list[str]) -> str:
    return " ".join(name for name in TYPES if name in types)


def fields_of(root: Schema, schema: Schema) -> Fields:
    items, types = written_out(root, schema.get("items")), types_of(schema)
    values = [value for value in schema.get("enum", ()) if value is not None or "null" not in types]
    return {
        **{key: value if isinstance(value := schema.get(key), str) else "" for key in _TEXTS},
        **{key: "on" if schema.get(key) else "" for key in _FLAGS},
        **{key: _json(schema[key]) if key in schema else "" for key in _LABELS},
        "types": joined(types),
        "items": joined(types_of(items)),
        "enum": "\n".join(_line(value, types) for value in values),
        "unplanned": "on" if is_open(items if _holds_objects(schema, items) else schema) else "",
    }


def unsaid(schema: Schema) -> list[str]:
    """The keywords that the form has no field for."""
    return [keyword for keyword in schema if keyword not in _SAID and not is_note(keyword)]


def type_words(root: Schema, schema: Schema) -> str:
    items = " or ".join(types_of(written_out(root, schema.get("items"))))
    words = [
        f"array of {items}" if name == "array" and items else name for name in types_of(schema)
    ]
    return ", ".join(words) or ("see JSON Schema" if unsaid(schema) else "any")


def rule_words(schema: Schema) -> list[str]:
    values = [_line(value, ["string"]) for value in schema.get("enum", ())]
    more = f" and {len(values) - 8:,} more" if values[8:] else ""
    words = [f"One of {', '.join(values[:8])}{more}"] if values else []
    words += [f"Format {schema['format']}"] if "format" in schema else []
    if pattern := schema.get("pattern"):
        words.append(next((k for k, v in PATTERNS.items() if v == pattern), f"Matches {pattern}"))
    words += [f"{label} {schema[k]}" for k, label in _LABELS.items() if is_number(schema.get(k))]
    return words + ["No item twice"] * bool(schema.get("uniqueItems"))


def schema_of(root: Schema, old: Schema, typed: Fields) -> Schema:
    before = fields_of(root, old)
    changed = {key: text for key, text in typed.items() if text != before[key]}
    types, new = typed["types"].split(), dict(old)
    if "types" in changed:
        new = _typed(new, types)
    for key in changed.keys() & {*_TEXTS, *_FLAGS, *_LABELS}:
        if (text := changed[key]).strip():
            new[key] = _number(key, text) if key in _LABELS else key in _FLAGS or text
        else:
            new.pop(key, None)
    if changed.keys() & {"enum", "types"}:
        new.pop("enum", None)
        if values := [
            _value(line.strip(), types) for line in typed["enum"].split("\n") if line.strip()
        ]:
            new["enum"] = values + [None] * ("null" in types and None not in values)
    items = written_out(root, old.get("items"))
    if "items" in changed:
        if isinstance(old.get("items"), list):
            raise Invalid("its items are described by position; change them in the JSON Schema")
        new["items"] = items = _without_misfits(_typed(items, typed["items"].split()), items, True)
    if changed.keys() & {"unplanned", "types", "items"}:
        if _holds_objects(new, items):
            if is_open(items) != bool(typed["unplanned"]):
                new["items"] = with_unplanned(items, bool(typed["unplanned"]))
        elif "object" in types or (not types and "properties" in new):
            new = with_unplanned(new, bool(typed["unplanned"]))
    _check(new := _without_misfits(new, old, "types" in changed), changed)
    return new


def _holds_objects(schema: Schema, items: Schema) -> bool:
    types = types_of(schema)
    return "array" in types and "object" not in types and "object" in types_of(items)


def _typed(schema: Schema, types: list[str]) -> Schema:
    rest = {key: value for key, value in schema.items() if key not in ("type", "nullable")}
    return {"type": types} | rest if types else rest


def _without_misfits(new: Schema, old: Schema, is_retyped: bool) -> Schema:
    """The form hides the fields of types that are not chosen, so those say nothing."""
    types = {"number" if name == "integer" else name for name in types_of(new)} or set(TYPES)
    idle = {keyword for name, own in _ABOUT.items() if name not in types for keyword in own}
    return {k: v for k, v in new.items() if k not in idle or (k in old and not is_retyped)}


def _check(schema: Schema, changed: Fields) -> None:
    own = {key: schema[key] for key in changed.keys() & schema.keys() - {"items"}}
    for problem in find_problems(own):
        cause = problem.cause.replace(key := str(problem.place[0]), _LABELS.get(key, key), 1)
        raise Invalid(f"{cause}; {problem.fix}")
    for low, high in _RANGES:
        if own.keys() & {low, high} and schema.keys() >= {low, high} and schema[low] > schema[high]:
            raise Invalid(f'"{_LABELS[low]}" is above "{_LABELS[high]}", so nothing could pass')
    if "format" in schema and changed.keys() & {"format", "types"} and (types := types_of(schema)):
        fitting = {"integer", "number"} if schema["format"] in INTEGER_FORMATS else {"string"}
        if fitting.isdisjoint(types):
            raise Invalid(f'the format "{schema["format"]}" needs the type {min(fitting)}')
    try:
        if ENTITY in own:
            check_entity(own[ENTITY])
    except ValueError as error:
        raise Invalid("; ".join(error.args)) from None


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _number(keyword: str, text: str) -> Any:
    with suppress(*DECODE_ERRORS):
        if is_number(value := msgspec.json.decode(text)):
            return value
    raise Invalid(f'"{_LABELS[keyword]}" must be a number, like 10 or 0.5')


def _value(line: str, types: list[str]) -> Any:
    """A line is JSON if that is of one of the types, and otherwise text."""
    with suppress(*DECODE_ERRORS):
        kind = JSON_TYPES[type(value := msgspec.json.decode(line))]
        if not types or kind in types or (kind == "integer" and "number" in types):
            return value
    if types and "string" not in types:
        raise Invalid(f"the allowed value {line[:100]} is not of type {' or '.join(types)}")
    return line


def _line(value: Any, types: list[str]) -> str:
    if isinstance(value, str) and value.isprintable() and value.strip() == value != "":
        with suppress(Invalid):
            if _value(value, types) == value:
                return value
    return _json(value)
