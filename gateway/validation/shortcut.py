"""msgspec types that accept ordinary conforming events, far quicker than the authority.

They only ever say "valid" or "ask the authority": wherever msgspec's meaning could be looser than
JSON Schema's, the type is narrower, or there is none.
"""

import math
import operator
import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from gateway.validation import formats
from gateway.validation.dialect import TYPES, is_note, resolve, types_of
from gateway.validation.model import Schema
from gateway.validation.patterns import compile_pattern
from gateway.validation.variants import Case, read_case

_BOUNDS = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt"}
_INERT = {"$defs", "definitions", "nullable"}
_KNOWN = {
    *("type", "enum", "const", "minLength", "maxLength", "pattern", "format", *_BOUNDS),
    *("items", "minItems", "maxItems", "properties", "required", "patternProperties", "allOf"),
    *("additionalProperties", "unevaluatedProperties"),
}
_MAX_PARTS = 5000
_MAX_DEPTH = 24
_SAFE_INTEGER = 2**53
_SECTIONS = ("properties", "traits")
_SCALAR: Any = str | int | float | bool | None
_SHALLOW: Any = _SCALAR | list[_SCALAR | dict[str, _SCALAR]] | dict[str, _SCALAR | list[_SCALAR]]

_Reader = Callable[[Any], object]


class _Inexpressible(Exception):
    pass


class Shortcut(msgspec.Struct, frozen=True, gc=False):
    """For a rule that speaks only of `properties`, or only of `traits`.

    Its type is sealed: it skips no value and has a bounded depth, so bytes that decode as it are
    also known to be clean enough to forward.
    """

    section: str
    decode: Callable[[msgspec.Raw], object]  # valid, unless it raises or returns None
    is_exact: bool  # sealing narrowed nothing


def message_shortcut(root: Schema) -> _Reader | None:
    """For a decoded event. It raises `ValidationError` unless that satisfies `root`."""
    return _reader(_Builder(root, sealed=False), root, lambda t: partial(msgspec.convert, type=t))


def section_shortcut(root: Schema) -> Shortcut | None:
    described = {
        name: schema
        for name, schema in root.get("properties", {}).items()
        if schema is False or (schema is not True and _keywords(schema))
    }
    if (
        len(described) != 1
        or (section := next(iter(described))) not in _SECTIONS
        or not _keywords(root) <= {"type", "properties", "required"}
        or "object" not in (types_of(root) or TYPES)
        or not {section}.issuperset(root.get("required", ()))
    ):
        return None
    builder = _Builder(root, sealed=True)
    decode = _reader(builder, described[section], lambda t: msgspec.json.Decoder(t).decode)
    return None if decode is None else Shortcut(section, decode, builder.is_exact)


def _reader(builder: "_Builder", schema: Any, for_type: Callable[[Any], _Reader]) -> _Reader | None:
    if (shape := _build(builder, schema)) is None:
        return None
    # A tagged union has no place for "any other tag", so that takes a second type.
    if builder.has_other_cases and (other := _build(builder.for_other_cases(), schema)):
        return partial(_either, for_type(shape), for_type(other))
    return for_type(shape)


def _either(first: _Reader, second: _Reader, value: Any) -> object:
    try:
        return first(value)
    except msgspec.ValidationError:
        return second(value)


def _build(builder: "_Builder", schema: Any) -> Any:
    try:
        shape = builder.build(schema, 0)
        msgspec.json.Decoder(shape)  # msgspec checks a type when it is first used
    except (_Inexpressible, TypeError, ValueError, OverflowError, NotImplementedError):
        return None
    return shape


def _keywords(schema: Schema) -> set[str]:
    return {keyword for keyword in schema if not is_note(keyword)} - _INERT


def _union(options: list[Any]) -> Any:
    if not options:
        raise _Inexpressible
    return reduce(operator.or_, options)


class _Builder:
    def __init__(self, root: Schema, sealed: bool, other_cases: bool = False) -> None:
        self._root, self._sealed, self._other_cases = root, sealed, other_cases
        self.has_other_cases = False
        self._parts = 0
        self.is_exact = True

    def for_other_cases(self) -> "_Builder":
        """Its variants take just the values that none of their cases names."""
        return _Builder(self._root, self._sealed, other_cases=True)

    def build(self, schema: Any, depth: int) -> Any:
        self._parts += 1
        if schema is False or depth > _MAX_DEPTH or self._parts > _MAX_PARTS:
            raise _Inexpressible
        if schema is True or not (keywords := _keywords(schema)):
            self.is_exact = False
            return _SHALLOW if self._sealed else Any
        if keywords == {"$ref"}:
            return self.build(resolve(self._root, schema["$ref"])[1], depth + 1)
        types = types_of(schema) or list(TYPES)
        if not keywords <= _KNOWN or ("allOf" in schema and types != ["object"]):
            raise _Inexpressible
        if "enum" in schema or "const" in schema:
            if len(keywords - {"type"}) > 1:
                raise _Inexpressible
            return _choices(schema.get("enum", [schema.get("const")]), types)
        options = []
        for name in types:
            try:
                if name != "integer" or "number" not in types:
                    options.append(self._of_type(name, schema, depth + 1))
            except _Inexpressible:
                continue  # values of this type go to the authority
        return _union(options)

    def _of_type(self, name: str, schema: Schema, depth: int) -> Any:
        if name == "string":
            return _string(schema)
        if name in ("number", "integer"):
            return _number(schema, whole=name == "integer")
        if name == "array":
            if isinstance(items := schema.get("items", True), list):
                raise _Inexpressible
            size = _size(schema.get("minItems"), schema.get("maxItems"))
            return Annotated[list[self.build(items, depth)], Meta(**size)]  # type: ignore[misc]
        if name == "object":
            return (
                self._variants(schema, depth)
                if "allOf" in schema
                else self._struct(schema, depth, {})
            )
        return bool if name == "boolean" else type(None)

    def _struct(self, schema: Schema, depth: int, given: dict[str, Any], **options: Any) -> Any:
        declared, required = schema.get("properties", {}), set(schema.get("required", ()))
        if any(inner is not True for inner in schema.get("patternProperties", {}).values()):
            raise _Inexpressible
        # Any rule for other keys closes the Struct, which leaves them to the authority.
        others = ("additionalProperties", "unevaluatedProperties")
        closed = any(schema.get(keyword, True) not in (True, {}) for keyword in others)
        if closed and not required <= declared.keys():
            raise _Inexpressible
        self.is_exact &= closed
        if self._sealed and not (closed or declared or required):
            return dict[str, _SHALLOW]
        closed |= self._sealed
        fields: list[Any] = []
        names: dict[str, str] = {}
        for key, inner in (dict.fromkeys(required, True) | declared).items():
            try:
                shape = given.get(key) or self.build(inner, depth)
            except _Inexpressible:
                if key in required or not closed:
                    raise
                continue  # an event that has this key goes to the authority
            if key != options.get("tag_field"):
                field = f"f{len(names)}"
                names[field] = key
                fields.append((field, shape) if key in required else (field, shape, None))
        return msgspec.defstruct(
            "Shape",
            fields,
            rename=names,
            kw_only=True,
            gc=False,
            forbid_unknown_fields=closed,
            **options,
        )

    def _variants(self, schema: Schema, depth: int) -> Any:
        """`if`/`then` cases on one discriminator, as a tagged union with a Struct per value."""
        cases = [_case(part) for part in schema["allOf"]]
        declared = schema.get("properties", {})
        field = cases[0].discriminator
        if any(case.discriminator != field for case in cases) or "additionalProperties" in schema:
            raise _Inexpressible
        if not isinstance(base := declared.get(field), dict) or not _keywords(base) <= {
            "type",
            "enum",
        }:
            raise _Inexpressible
        if "string" not in (types_of(base) or TYPES):
            raise _Inexpressible
        named = base.get("enum", [value for case in cases for value in case.values])
        tags = list(dict.fromkeys(tag for tag in named if isinstance(tag, str)))
        self.has_other_cases |= "enum" not in base
        if self._other_cases and "enum" not in base:
            none_of = rf"\A(?!(?:{'|'.join(map(re.escape, tags))})\Z)"
            tag: Any = Annotated[str, Meta(pattern=none_of)]
            return self._struct(_merged(schema, cases, ...), depth, {field: tag})
        if len(tags) == 1:  # alone, a Struct takes its tag for optional
            return self._struct(_merged(schema, cases, tags[0]), depth, {field: Literal[tags[0]]})
        options = ((_merged(schema, cases, tag), {"tag_field": field, "tag": tag}) for tag in tags)
        return _union([self._struct(merged, depth, {}, **tagged) for merged, tagged in options])


def _merged(schema: Schema, cases: list[Case], tag: object) -> Schema:
    """`schema` with what the cases add when the discriminator has this value."""
    properties = dict(schema["properties"])
    required = [*schema.get("required", ()), cases[0].discriminator]
    for _, values, negated, then in cases:
        if (tag in values) != negated:
            added = then.get("properties", {})
            if not (
                _keywords(then) <= {"properties", "required"}
                and properties.keys().isdisjoint(added)
            ):
                raise _Inexpressible
            properties |= added
            required += then.get("required", ())
    return schema | {"properties": properties, "required": required}


def _case(part: Any) -> Case:
    """A case that says nothing else."""
    if case := read_case(part):
        test = part["if"]["properties"][case.discriminator]
        if (
            _keywords(part) == {"if", "then"}
            and _keywords(part["if"]) == {"properties", "required"}
            and part["if"]["required"] == [case.discriminator]
            and len(_keywords(test)) == len(_keywords(test.get("not", test))) == 1
        ):
            return case
    raise _Inexpressible


def _choices(values: list[Any], types: list[str]) -> Any:
    allowed = {str: {"string"}, int: {"integer", "number"}, type(None): {"null"}}
    usable = [value for value in values if not allowed.get(type(value), set()).isdisjoint(types)]
    if not usable:
        raise _Inexpressible
    return Literal[tuple(usable)]


def _size(least: float | None, most: float | None) -> dict[str, Any]:
    given = {"min_length": least, "max_length": most}
    return {name: min(int(size), _SAFE_INTEGER) for name, size in given.items() if size is not None}


def _string(schema: Schema) -> Any:
    most, expression = schema.get("maxLength"), None
    if "pattern" in schema:
        pattern = compile_pattern(schema["pattern"])
        if pattern.quick is None or "format" in schema:
            raise _Inexpressible
        # msgspec checks the length first, so longer text never reaches `re`.
        most = pattern.quick_length if most is None else min(most, pattern.quick_length)
        expression = pattern.quick.pattern
    elif "format" in schema and (expression := formats.EXPRESSIONS.get(schema["format"])) is None:
        raise _Inexpressible
    return Annotated[str, Meta(pattern=expression, **_size(schema.get("minLength"), most))]


def _number(schema: Schema, whole: bool) -> Any:
    if schema.get("format") in formats.INTEGER_FORMATS:
        raise _Inexpressible
    bounds = {name: schema[keyword] for keyword, name in _BOUNDS.items() if keyword in schema}
    if any(isinstance(bound, bool) or abs(bound) >= _SAFE_INTEGER for bound in bounds.values()):
        raise _Inexpressible
    if whole:
        bounds = {
            n: math.ceil(b) if n in ("ge", "lt") else math.floor(b) for n, b in bounds.items()
        }
    return Annotated[int if whole else float, Meta(**bounds)]
