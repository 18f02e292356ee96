"""Reads a document into msgspec Structs, reporting every mismatch rather than the first."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from gateway.documents.document import Document
from gateway.documents.problems import Place, choose_from

T = TypeVar("T")

_INVALID: Any = object()
_SWITCHES = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(
    ("false", "no", "off"), False
)
_NULL_IS_A_WORD = ("type", "match")  # under any other key it means that nothing is given
_AS_GIVEN: dict[type, type] = {inspect.StrType: str, inspect.BoolType: bool}
_MAPPINGS = (inspect.StructType, inspect.DictType)
# By Struct: its fields by key, and those that are required.
_FIELDS: dict[type, tuple[dict[str, inspect.Field], list[inspect.Field]]] = {}


def read_shape(
    document: Document, shape: type[T], on_unknown: Callable[[Place], None] | None = None
) -> T:
    """The document as a `shape`. Parts that do not fit are reported and left out.

    A class that msgspec does not know is built by its `parse(text)`, which raises
    `ValueError(cause, fix)`. An unknown key is a problem, unless `on_unknown` takes it.
    """
    result = _Reader(document, on_unknown).read(document.value, _type_info(cast(Any, shape)), ())
    if result is _INVALID:
        document.raise_problems()
    return cast(T, result)


@cache
def _type_info(shape: Any) -> inspect.Type:
    return inspect.type_info(shape)


def _describe(value: Any) -> str:
    """Names the kind only: the value may be a secret."""
    kinds = {dict: "a mapping", list: "a list", str: "text", bool: "true or false"}
    return "nothing" if value is None else kinds.get(type(value), "a number")


class _Reader:
    def __init__(self, document: Document, on_unknown: Callable[[Place], None] | None) -> None:
        self._document, self._on_unknown = document, on_unknown

    def _refuse(self, place: Place, cause: str, fix: str) -> Any:
        self._document.report(place, cause, fix)
        return _INVALID

    def _expected(self, what: str, value: Any, place: Place, fix: str) -> Any:
        return self._refuse(place, f"expected {what}, found {_describe(value)}", fix)

    def read(self, value: Any, shape: inspect.Type, place: Place) -> Any:
        if type(value) is _AS_GIVEN.get(type(shape)):
            return value
        match shape:
            case inspect.AnyType():
                return value
            case inspect.UnionType():
                return self._union(value, shape, place)
            case inspect.StructType() | inspect.DictType() if not isinstance(value, dict | None):
                return self._expected(
                    "a mapping", value, place, 'write indented "key: value" lines'
                )
            case inspect.StructType():
                return self._struct(value or {}, shape, place)
            case inspect.DictType():
                pairs = (value or {}).items()
                read = ((k, self.read(v, shape.value_type, (*place, k))) for k, v in pairs)
                return {key: item for key, item in read if item is not _INVALID}
            case inspect.VarTupleType():
                if isinstance(value, list):
                    items = [
                        self.read(v, shape.item_type, (*place, i)) for i, v in enumerate(value)
                    ]
                else:
                    items = [self.read(value, shape.item_type, place)]
                return tuple(item for item in items if item is not _INVALID)
        if isinstance(value, dict | list):
            return self._expected("a single value", value, place, "write one value, or quote it")
        return self._scalar(value, shape, place)

    def _union(self, value: Any, union: inspect.UnionType, place: Place) -> Any:
        options = [t for t in union.types if not isinstance(t, inspect.NoneType)]
        tagged = {str(t.tag): t for t in options if isinstance(t, inspect.StructType) and t.tag}
        if tagged and isinstance(value, dict | None):
            kind = str((value or {}).get("type") or "")
            if kind.lower() not in tagged:
                cause = f'unknown type "{kind}"' if kind else '"type" is missing'
                return self._refuse((*place, "type"), cause, choose_from(kind, tagged))
            return self.read(value, tagged[kind.lower()], place)
        is_mapping = isinstance(value, dict | None)
        if isinstance(value, list):
            options.sort(key=lambda t: not isinstance(t, inspect.VarTupleType))
        fitting = (t for t in options if isinstance(t, _MAPPINGS) == is_mapping)
        return self.read(value, next(fitting, options[0]), place)

    def _struct(self, value: dict[str, Any], shape: inspect.StructType, place: Place) -> Any:
        if shape.cls not in _FIELDS:
            named = {field.encode_name: field for field in shape.fields}
            _FIELDS[shape.cls] = named, [field for field in shape.fields if field.required]
        fields, required = _FIELDS[shape.cls]
        given: dict[str, Any] = {}
        for key, item in value.items():
            at = (*place, key)
            if (field := fields.get(key)) is None:
                if self._on_unknown:
                    self._on_unknown(at)
                elif item is None and " " in key:  # {description: one, and two}
                    self._refuse(at, f'unknown key "{key}"', "put quotes around text with a comma")
                elif key != shape.tag_field:
                    self._refuse(at, f'unknown key "{key}"', choose_from(key, fields))
            elif item is None and not (key in _NULL_IS_A_WORD and self._spelling(item, at)):
                if field.required:
                    self._refuse(at, "it has no value", "give it one")
            elif (read := self.read(item, field.type, at)) is not _INVALID:
                given[field.name] = read
        missing = [field for field in required if field.name not in given]
        for field in missing:
            if field.encode_name not in value:
                self._refuse(place, f'"{field.encode_name}" is missing', "add it")
            # Blank text stands in, so that the readers can still check the rest of this part.
            given[field.name] = "" if isinstance(field.type, inspect.StrType) else _INVALID
        return _INVALID if _INVALID in given.values() else shape.cls(**given)

    def _spelling(self, value: Any, place: Place) -> str:
        spelt = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        return self._document.spellings.get(place, spelt)

    def _scalar(self, value: Any, shape: inspect.Type, place: Place) -> Any:
        text = self._spelling(value, place)
        match shape:
            case inspect.StrType():
                return text
            case inspect.BoolType():
                if text.lower() in _SWITCHES:
                    return _SWITCHES[text.lower()]
                return self._expected("true or false", value, place, "write true or false")
            case inspect.LiteralType():
                choices = {str(choice): choice for choice in shape.values}
                if text.lower() in choices:
                    return choices[text.lower()]
                return self._refuse(place, f'unknown value "{text}"', choose_from(text, choices))
            case inspect.IntType() | inspect.FloatType():
                return self._number(
                    repr(value) if type(value) in (int, float) else text, shape, place
                )
            case inspect.CustomType():
                try:
                    return cast(Any, shape.cls).parse(text)
                except ValueError as error:
                    return self._refuse(place, *error.args)
        raise TypeError(f"no reader for {shape}")

    def _number(self, text: str, shape: inspect.IntType | inspect.FloatType, place: Place) -> Any:
        whole = isinstance(shape, inspect.IntType)
        try:
            number: Any = msgspec.json.decode(text, type=int if whole else int | float)
        except msgspec.DecodeError:
            cause = f'"{text}" is not a {"whole " if whole else ""}number'
            return self._refuse(place, cause, f"write it like {'1000' if whole else '1000.5'}")
        if shape.ge is not None and number < shape.ge:
            return self._refuse(place, f"{number} is too small", f"use {shape.ge} or more")
        if shape.le is not None and number > shape.le:
            return self._refuse(place, f"{number} is too large", f"use {shape.le} or less")
        return number
