"""What people mean by the words in a cell. Each function raises `Unclear` rather than guess."""

import re
import unicodedata
from typing import Any

from gateway.documents.problems import choose_from
from gateway.plans.tables.spelling import from_json
from gateway.plans.tables.table import squeezed
from gateway.validation.dialect import TYPES, is_number, types_of
from gateway.validation.model import Schema

NOTHING = ("-", "\u2013", "\u2014", "n/a", "none", "(none)", "no properties")
_YES = {*"yes y true t 1 x required req mandatory always ✓ ✔ ✅ ☑ 是 必填".split()}  # noqa: SIM905
_NO = {*"no n false f 0 optional opt recommended ☐ 否 选填".split(), "not required", *NOTHING}  # noqa: SIM905
_TYPE_WORDS: list[tuple[str, Schema]] = [
    ("string str text varchar char enum 文本 字符串", {"type": "string"}),
    ("number num numeric float double decimal real 数值 数字", {"type": "number"}),
    ("integer int long bigint 整数", {"type": "integer"}),
    ("boolean bool truefalse 布尔", {"type": "boolean"}),
    ("array list 列表", {"type": "array"}),
    ("object obj dict dictionary map row 对象", {"type": "object"}),
    ("arrayrow 对象组", {"type": "array", "items": {"type": "object"}}),
    ("null nil nullable", {"type": "null"}),
    (
        "datetime isodatetime iso8601 datetimeiso8601 时间",
        {"type": "string", "format": "date-time"},
    ),
    ("date", {"type": "string", "format": "date"}),
    ("email", {"type": "string", "format": "email"}),
    ("url uri", {"type": "string", "format": "uri"}),
    ("uuid", {"type": "string", "format": "uuid"}),
    ("any mixed", {}),
]
_TYPES = {word: schema for words, schema in _TYPE_WORDS for word in words.split()}
_ARRAY = re.compile(r"(?:array|list)(?: of |\s*[<(\[])(\w[\w ]*)[>)\]]?|(\w+) ?(?:\[\]|array|list)")


class Unclear(ValueError):
    """Its arguments are a cause and a fix."""


def flag(cell: str) -> bool:
    word = unicodedata.normalize("NFKC", cell).casefold().rstrip("\ufe0f")
    if word in _YES or word in _NO:
        return word in _YES
    raise Unclear(f'"{cell}" is neither yes nor no', "write yes or no, or leave it blank")


def number(cell: str) -> int | float:
    try:
        value = from_json(cell.removeprefix("+"))
    except ValueError:
        value = None
    if not is_number(value):
        raise Unclear(f'"{cell}" is not a plain number', "write it like 1200 or -0.5")
    return value  # type: ignore[no-any-return]


def version(cell: str) -> int:
    if match := re.fullmatch(r"[vV]?([0-9]{1,18})(?:\.0+)?", cell):
        return int(match[1])
    raise Unclear(f'the version "{cell}" is not a whole number', "write it like 2")


def data_type(cell: str) -> Schema:
    """The keywords that a type stands for. Several are separated by a comma, `|`, `/` or "or"."""
    text = cell.casefold()
    parts = [text] if squeezed(text) in _TYPES else re.split(r"[,;|/]| or ", text)
    schemas = [_one_type(part.strip()) for part in parts[:20]]
    if not all(schemas):
        return {}
    types = list(dict.fromkeys(schema["type"] for schema in schemas))
    merged = {keyword: value for schema in schemas for keyword, value in schema.items()}
    if any(
        schema["type"] == other["type"] and schema != other
        for schema in schemas
        for other in schemas
    ):
        raise Unclear(f'unknown type "{cell}"', "name each type once")
    return merged | {"type": types if types[1:] else types[0]}


def _one_type(text: str) -> Schema:
    if len(text) < 50:
        word = squeezed(text)
        if "[" not in text and (word in _TYPES or (word := word.removesuffix("s")) in _TYPES):
            return _TYPES[word]
        if match := _ARRAY.fullmatch(text):
            return {"type": "array", "items": _one_type(match[1] or match[2])}
    raise Unclear(f'unknown type "{text[:50]}"', choose_from(text[:50], (*TYPES, "any")))


def _json_list(cell: str) -> list[Any] | None:
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        return list(from_json(cell))
    except ValueError:
        fix = 'write it like ["a", "b"], or like a, b'
        raise Unclear("the list in brackets is not valid JSON", fix) from None


def words(cell: str) -> list[str]:
    """The items of a list. Only the first kind of separator that it has counts."""
    if (listed := _json_list(cell)) is not None:
        return [str(item) for item in listed]
    separator = next((mark for mark in ",\n;|" if mark in cell), ",")
    items = re.findall(rf'\s*"([^"]*)"\s*(?:[{separator}]|$)|([^{separator}]+)', cell)
    return [inside or plain.strip() for inside, plain in items if inside or plain.strip()]


def allowed_values(cell: str, schema: Schema) -> list[Any]:
    """A JSON list is exact. Other values take the property's type, and null if that has it."""
    if (listed := _json_list(cell)) is not None:
        return listed
    types = types_of(schema)
    values = [_typed(word, types) for word in words(cell)]
    return [*values, None] if "null" in types and None not in values else values


def _typed(word: str, types: list[str]) -> Any:
    if word == "null" and "null" in types:
        return None
    if not types or "string" in types:
        return word
    if "boolean" in types and word.lower() in ("true", "false"):
        return word.lower() == "true"
    if "number" in types or ("integer" in types and re.fullmatch(r"[-+]?\d+", word)):
        return number(word)
    raise Unclear(f'"{word}" is not of type {", ".join(types)}', "correct the value or the type")
