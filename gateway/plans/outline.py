"""A rule's schema with its spelling taken out: references followed, and one way to say a thing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from gateway.validation.dialect import TYPES, is_note, resolve, types_of
from gateway.validation.model import Schema

ANY_TYPE = frozenset(TYPES) - {"integer"}
# Keywords whose subschemas judge the same value as the schema that holds them.
IN_PLACE = ("allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas")

SPELLING = ("$schema", "$id", "id", "$defs", "definitions")
_ONE = ("additionalProperties", "unevaluatedProperties", "propertyNames", "contains", "not")
_IDLE = ("minLength", "minItems", "minProperties", "uniqueItems")  # at 0 or false


@dataclass(eq=False)
class Outline:
    """Subschemas are outlines too, and a recursive reference makes a cycle of them."""

    source: Any = True
    rules: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def types(self) -> frozenset[str]:
        return frozenset(self.rules.get("type", ANY_TYPE))

    @property
    def rest(self) -> "Outline | None":
        """What holds for the properties that are not listed."""
        return self.rules.get("additionalProperties") or self.rules.get("unevaluatedProperties")

    @property
    def is_closed(self) -> bool:
        return self.rest is not None and not self.rest.types

    def parts(self) -> Iterator["Outline"]:
        """This outline, and each one that may describe the same value."""
        seen, waiting = {self}, [self]
        while waiting:
            yield (part := waiting.pop())
            for keyword in filter(part.rules.__contains__, IN_PLACE):
                for _, child in children(part.rules.get(keyword)):
                    if child not in seen:
                        seen.add(child)
                        waiting.append(child)


ANYTHING = Outline()


def children(value: Any) -> list[tuple[str | int, Outline]]:
    """The outlines in the value of a keyword, each with its key or position."""
    if isinstance(value, Outline):
        return [("", value)]
    pairs: Any = enumerate(value) if isinstance(value, list) else ()
    if isinstance(value, dict):
        pairs = value.items()
    return [(key, item) for key, item in pairs if isinstance(item, Outline)]


def spelt(value: Any) -> str:
    """JSON that is the same for equal values. Python's `==` takes true for 1."""
    return msgspec.json.encode(_whole(value), order="sorted").decode()


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_whole(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value


def variant_of(part: Outline) -> tuple[str, list[str], bool] | None:
    """The discriminator that `part` tests, the values as JSON, and whether it must have none."""
    test = part.rules.get("if")
    if test is None or test.rules.keys() != {"properties", "required"}:
        return None
    (name, value), *others = test.rules["properties"].items()
    negated = value.rules.keys() == {"not"}
    listed = (value.rules["not"] if negated else value).rules
    if others or test.rules["required"] != [name] or listed.keys() != {"enum"}:
        return None
    return name, listed["enum"], negated


class Outliner:
    """Outlines the parts of one schema, which has passed `dialect.find_problems`."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._made: dict[int, Outline] = {}

    def __call__(self, schema: Any) -> Outline:
        if known := self._made.get(id(schema)):
            return known
        outline = self._made[id(schema)] = Outline(schema)
        if isinstance(schema, dict):
            self._fill(outline, self._followed(schema))
        if schema is False or schema == {"allOf": [False]}:
            outline.rules = {"type": frozenset()}
        return outline

    def _followed(self, schema: Schema) -> Schema:
        if "$ref" not in schema:
            return schema
        target = resolve(self._root, schema["$ref"])[1]
        own = {key: value for key, value in schema.items() if key != "$ref"}
        if isinstance(target, dict):
            followed = self._followed(target)
            if "nullable" not in followed and types_of(own) == types_of(followed):
                own.pop("type", None)
            if all(is_note(key) or key in SPELLING for key in own):
                return followed | own
        return own | {"allOf": [target, *own.get("allOf", ())]}

    def _fill(self, outline: Outline, schema: Schema) -> None:
        rules = outline.rules
        for key, value in schema.items():
            if key in SPELLING or (key in _IDLE and not value):
                continue
            if is_note(key):
                if value not in (None, "", [], (), {}):
                    outline.notes[key] = value
            elif key in (*_ONE, "if", "then", "else"):
                rules[key] = self(value)
            elif key == "allOf":
                rules[key] = [self(part) for part in _flattened(value)]
            elif key in ("anyOf", "oneOf"):
                rules[key] = [self(part) for part in value]
            elif key in ("properties", "patternProperties"):
                if value:
                    rules[key] = {name: self(part) for name, part in value.items()}
            elif key.startswith("depend"):
                self._dependencies(rules, value)
            elif key not in ("type", "nullable", "items", "prefixItems", "additionalItems"):
                rules[key] = value
        _tidy_values(rules, schema)
        self._items(rules, schema)
        if "unevaluatedProperties" in rules and (
            "additionalProperties" in rules or rules.keys().isdisjoint(IN_PLACE)
        ):
            rules.setdefault("additionalProperties", rules.pop("unevaluatedProperties"))

    def _dependencies(self, rules: dict[str, Any], value: Schema) -> None:
        for name, needs in value.items():
            part = {"required": needs} if isinstance(needs, list) else needs
            found = rules.setdefault("dependentSchemas", {})
            found[name] = self({"allOf": [found[name].source, part]} if name in found else part)

    def _items(self, rules: dict[str, Any], schema: Schema) -> None:
        leading, rest = (
            ("prefixItems", "items") if "prefixItems" in schema else ("items", "additionalItems")
        )
        if isinstance(positions := schema.get(leading), list):
            rules["prefixItems"] = [*map(self, positions), self(schema.get(rest, True))]
        elif positions not in (None, True, {}):
            rules["items"] = self(positions)


def _flattened(parts: list[Any]) -> Iterator[Any]:
    for part in parts:
        is_list = isinstance(part, dict) and part.keys() == {"allOf"}
        yield from _flattened(part["allOf"]) if is_list else [part]


def _tidy_values(rules: dict[str, Any], schema: Schema) -> None:
    types = frozenset(types_of(schema))
    if types and not types >= ANY_TYPE:
        rules["type"] = types - {"integer"} if "number" in types else types
    if "enum" in rules:
        rules["enum"] = list(dict.fromkeys(map(spelt, rules["enum"])))
    elif "const" in rules:
        rules["enum"] = [spelt(rules.pop("const"))]
    if required := rules.pop("required", None):
        rules["required"] = list(dict.fromkeys(required))
    for bound in ("minimum", "maximum"):
        exclusive = f"exclusive{bound.title()}"
        if isinstance(rules.get(exclusive), bool) and rules.pop(exclusive):  # draft-04
            rules[exclusive] = rules.pop(bound)
