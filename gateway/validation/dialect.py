"""Which JSON Schema we enforce. Anything else is refused when a plan loads, never ignored."""

import graphlib
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any
from urllib.parse import unquote

from gateway.documents.problems import Place, choose_from
from gateway.validation.formats import FORMATS
from gateway.validation.model import Schema, SchemaProblem
from gateway.validation.patterns import compile_pattern

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
CLOSERS = ("additionalProperties", "unevaluatedProperties")
DEFINITIONS = ("$defs", "definitions")
MAX_SUBSCHEMAS = 20_000
MAX_DEPTH = 100

_NOTES = {
    *("$schema", "$id", "$comment", "id", "title", "description", "default", "examples"),
    *("labels", "version", "deprecated", "readOnly", "writeOnly", "eventMetadata"),
    *("contentEncoding", "contentMediaType"),
}
_ONE_SCHEMA = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "additionalItems"),
    *("contains", "not", "if", "then", "else"),
)
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_IN_PLACE = {
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "dependentSchemas",
    "dependencies",
}
_HOLDERS = {*_ONE_SCHEMA, *_SCHEMA_LISTS, *_SCHEMA_MAPS, "items", "dependencies"}
_DEPENDENT = {"then", "else", "exclusiveMinimum", "exclusiveMaximum", "prefixItems"}


def is_note(keyword: str) -> bool:
    return keyword in _NOTES or keyword.startswith("x-")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_open(schema: Schema) -> bool:
    return all(schema.get(keyword) is not False for keyword in CLOSERS)


def types_of(schema: Schema) -> list[str]:
    """The types that `schema` names; empty if it allows any."""
    named = schema.get("type", [])
    types = [named] if isinstance(named, str) else list(named)
    return [*types, "null"] if types and schema.get("nullable") and "null" not in types else types


def resolve(root: Schema, reference: str) -> tuple[Place, Any]:
    """Where a local `$ref` points, and what is there. Raises `LookupError`."""
    if reference != "#" and not reference.startswith("#/"):
        raise LookupError(reference)
    place: list[str | int] = []
    target: Any = root
    for part in unquote(reference).split("/")[1:]:
        is_index = isinstance(target, list) and part.isdecimal()
        if not (is_index or isinstance(target, dict)):
            raise LookupError(reference)
        place.append(int(part) if is_index else part.replace("~1", "/").replace("~0", "~"))
        target = target[place[-1]]
    return tuple(place), target


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(map(isinstance, value, repeat(str)))


def _is_count(value: Any) -> bool:
    return is_number(value) and value >= 0 and value == int(value)


def _is_map(value: Any) -> bool:
    return isinstance(value, dict)


_Form = tuple[Callable[[Any], object], str]
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_FORMS: dict[str, _Form] = {
    **dict.fromkeys(_COUNTS, (_is_count, "a whole number, 0 or more")),
    **dict.fromkeys(("minimum", "maximum"), (is_number, "a number")),
    **dict.fromkeys(
        ("exclusiveMinimum", "exclusiveMaximum"), (lambda v: isinstance(v, int | float), "a number")
    ),
    **dict.fromkeys(("uniqueItems", "nullable"), (lambda v: isinstance(v, bool), "true or false")),
    **dict.fromkeys(("pattern", "format", "$ref"), (lambda v: isinstance(v, str), "text")),
    **dict.fromkeys(("const", "items", *_ONE_SCHEMA), (lambda _: True, "")),
    **dict.fromkeys(_SCHEMA_LISTS, (lambda v: isinstance(v, list) and v, "a list of schemas")),
    **dict.fromkeys((*_SCHEMA_MAPS, "dependencies"), (_is_map, "a mapping of names to schemas")),
    "type": (lambda v: isinstance(v, str) or (_is_names(v) and v), "a type or a list of types"),
    "enum": (lambda v: isinstance(v, list) and v, "a list of at least one value"),
    "multipleOf": (lambda v: is_number(v) and v > 0, "a number above 0"),
    "required": (_is_names, "a list of property names"),
    "dependentRequired": (
        lambda v: _is_map(v) and all(map(_is_names, v.values())),
        "a mapping of names to lists of names",
    ),
}
_UNSUPPORTED = ("unevaluatedItems", "minContains", "maxContains", "$anchor", "$dynamicRef")


def _subschemas(keyword: str, value: Any) -> Iterator[tuple[Place, Any]]:
    if keyword in _SCHEMA_LISTS or (keyword == "items" and isinstance(value, list)):
        yield from (((keyword, index), item) for index, item in enumerate(value))
    elif keyword in _ONE_SCHEMA or keyword == "items":
        yield (keyword,), value
    elif keyword in _SCHEMA_MAPS:
        yield from (((keyword, name), item) for name, item in value.items())
    elif keyword == "dependencies":
        yield from (((keyword, name), v) for name, v in value.items() if not _is_names(v))


def find_problems(root: Schema) -> list[SchemaProblem]:
    """Everything in `root` that we could not enforce as it is written."""
    review = _Review(root)
    review.visit(root, ())
    while review.targets:
        review.visit(*review.targets.pop())
    if review.has_references:
        review.find_loops()
    return review.problems


class _Review:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self.problems: list[SchemaProblem] = []
        self.targets: list[tuple[Any, Place]] = []
        self.has_references = False
        # For each subschema, those that it applies to the same value.
        self._same_value: dict[Place, list[Place]] = {}

    def _report(self, place: Place, cause: str, fix: str) -> None:
        self.problems.append(SchemaProblem(place, cause, fix))

    def visit(self, schema: Any, place: Place) -> None:
        if place in self._same_value or len(self._same_value) > MAX_SUBSCHEMAS:
            return
        linked = self._same_value[place] = []
        if len(self._same_value) > MAX_SUBSCHEMAS or len(place) > MAX_DEPTH:
            cause = f"the rule has over {MAX_SUBSCHEMAS:,} parts or {MAX_DEPTH // 2} levels"
            self._report((), cause, "describe less of the event")
        elif isinstance(schema, dict):
            for keyword, value in schema.items():
                if self._keyword(keyword, value, place) and keyword in _HOLDERS:
                    for steps, child in _subschemas(keyword, value):
                        self.visit(child, place + steps)
                        if keyword in _IN_PLACE:
                            linked.append(place + steps)
            if not _DEPENDENT.isdisjoint(schema):
                self._neighbours(schema, place)
        elif not isinstance(schema, bool):
            self._report(place, "this is not a schema", 'write a mapping, like {"type": "string"}')

    def _keyword(self, keyword: str, value: Any, parent: Place) -> bool:
        place = (*parent, keyword)
        if keyword not in _FORMS:
            if is_note(keyword):
                return False
            fix = choose_from(keyword, _FORMS)
            if keyword in _UNSUPPORTED or not fix.startswith("did"):
                fix = f'remove it, or keep it as a note named "x-{keyword}"'
            self._report(place, f'the keyword "{keyword}" is not one that we enforce', fix)
            return False
        fits, expected = _FORMS[keyword]
        if not fits(value):
            self._report(place, f'"{keyword}" must be {expected}', "correct it, or remove it")
            return False
        if keyword == "type":
            for name in [value] if isinstance(value, str) else value:
                if name not in TYPES:
                    self._report(place, f'unknown type "{name}"', choose_from(name, TYPES))
        elif keyword == "format" and value not in FORMATS:
            self._report(place, f'unknown format "{value}"', choose_from(value, FORMATS))
        elif keyword in ("pattern", "patternProperties"):
            for pattern in [value] if keyword == "pattern" else value:
                self._pattern(pattern, place)
        elif keyword == "$ref":
            self._reference(value, parent)
        return True

    def _pattern(self, pattern: str, place: Place) -> None:
        try:
            compile_pattern(pattern)
        except ValueError as error:
            fix = "write it as a JavaScript regular expression, without slashes or flags"
            self._report(place, f"bad pattern {pattern}: {error}", fix)

    def _reference(self, reference: str, parent: Place) -> None:
        try:
            place, target = resolve(self._root, reference)
        except LookupError:
            cause = f'"{reference}" is not a place in this rule, and nothing is ever fetched'
            self._report(
                (*parent, "$ref"), cause, 'put the schema in "$defs" and use "#/$defs/NAME"'
            )
        else:
            self.has_references = True
            self.targets.append((target, place))
            self._same_value[parent].append(place)

    def _neighbours(self, schema: Schema, place: Place) -> None:
        needs = {"then": "if", "else": "if"}
        for bound in ("Minimum", "Maximum"):
            if schema.get(f"exclusive{bound}") is True:
                needs[f"exclusive{bound}"] = bound.lower()
        for keyword, needed in needs.items():
            if keyword in schema and needed not in schema:
                cause = f'"{keyword}" does nothing without "{needed}"'
                self._report((*place, keyword), cause, f'add "{needed}", or remove it')
        if "prefixItems" in schema and isinstance(schema.get("items"), list):
            cause = '"items" and "prefixItems" both list positions'
            self._report((*place, "items"), cause, "keep only one")

    def find_loops(self) -> None:
        try:
            graphlib.TopologicalSorter(self._same_value).prepare()
        except graphlib.CycleError as error:
            fix = "refer back only from inside a property or an item"
            self._report(error.args[1][0], 'its "$ref" leads back to itself', fix)
