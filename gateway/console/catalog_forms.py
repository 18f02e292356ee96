"""Catalog entries as the text of a form's fields, and that text as what the API takes."""

from contextlib import suppress
from typing import Any

import msgspec

from gateway.errors import Invalid
from gateway.validation.dialect import TYPES

Fields = dict[str, str]

LIMITS = {
    "minimum": "Minimum",
    "maximum": "Maximum",
    "minLength": "Shortest length",
    "maxLength": "Longest length",
}
_WORDS = ("name", "displayName", "description", "tags")
_TYPING = ("types", "custom", "enum", "pattern", *LIMITS, "more")
FIELDS = {
    "events": (*_WORDS, "eventType", "categoryId"),
    "properties": (*_WORDS, *_TYPING, "entity", "updateMethod", "pii"),
    "categories": _WORDS,
    "custom-types": (*_WORDS, *_TYPING),
}
_CONFIG = {"properties": "propConfig", "custom-types": "config"}


def fields_of(kind: str, entry: Any) -> Fields:
    """All are empty if `entry` is None."""
    if entry is None:
        return dict.fromkeys(FIELDS[kind], "")
    own = msgspec.to_builtins(entry)
    own |= {"tags": ", ".join(entry.tags), "pii": "on" if own.get("pii") else ""}
    if kind in _CONFIG:
        own |= _typing_fields(entry.type, dict(own[_CONFIG[kind]]))
    return {key: own.get(key) or "" for key in FIELDS[kind]}


def body_of(kind: str, typed: Fields, shown: Fields) -> dict[str, Any]:
    """Only what was changed, so that a value which a field cannot spell is left as it is."""
    changed = {key for key in typed if typed[key] != shown[key]}
    body: dict[str, Any] = {key: typed[key].strip() for key in changed.difference(_TYPING)}
    if "tags" in body:
        body["tags"] = [tag.strip() for tag in body["tags"].split(",") if tag.strip()]
    if "pii" in body:
        body["pii"] = bool(body["pii"])
    if changed.intersection(_TYPING):
        if typed["types"] and typed["custom"]:
            raise Invalid("tick some types or choose a custom type, but not both")
        body |= {"type": typed["custom"] or typed["types"], _CONFIG[kind]: _config(typed)}
    return body


def _typing_fields(type_names: str, config: dict[str, Any]) -> Fields:
    types = [name for name in TYPES if name in type_names.split(",")]
    fields = {"types": ",".join(types), "custom": "" if types else type_names}
    if allowed := config.get("enum"):
        lines = "\n".join(v if isinstance(v, str) else _json(v) for v in allowed)
        if _json(_values(lines, fields["types"])) == _json(allowed):
            fields["enum"] = lines
            del config["enum"]
    if config.get("pattern") and config["pattern"].isprintable():
        fields["pattern"] = config.pop("pattern")
    fields |= {key: _json(config.pop(key)) for key in LIMITS if key in config}
    return fields | {"more": msgspec.json.format(_json(config)) if config else ""}


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _values(lines: str, types: str) -> list[Any]:
    def value(line: str) -> Any:
        if types and ("string" not in types or (line == "null" and "null" in types)):
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(line)
        return line

    return [value(line.strip()) for line in lines.split("\n") if line.strip()]


def _config(typed: Fields) -> dict[str, Any]:
    try:
        config = msgspec.json.decode(typed["more"].strip() or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the other rules must be a JSON object: {error}") from None
    if allowed := _values(typed["enum"], typed["types"]):
        config["enum"] = allowed
    if typed["pattern"]:
        config["pattern"] = typed["pattern"]
    for key, label in LIMITS.items():
        if typed[key].strip():
            try:
                config[key] = msgspec.json.decode(typed[key], type=int | float)
            except ValueError:
                raise Invalid(f'"{label}" must be a number, like 10') from None
    return config
