"""Tests on the fields of an event."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Literal, get_args

import msgspec

from gateway.documents.problems import choose_from
from gateway.events.codec import Event
from gateway.fields.comparisons import one_of, ordered
from gateway.fields.paths import (
    QUOTED,
    FieldPath,
    format_path,
    parse_path,
    quote,
    reads_plainly,
    unquote,
    values_at,
)
from gateway.fields.scalars import as_text
from gateway.validation.patterns import Budget, compile_pattern

Operator = Literal[
    "equals",
    "not_equals",
    "greater_than",
    "at_least",
    "less_than",
    "at_most",
    "contains",
    "in",
    "exists",
    "matches",
]


class Filter(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    path: str
    op: Operator = "equals"
    value: Any = None


MAX_CHOICES = 1000
MAX_TEXT = 1000  # characters of a value

_ORDERS = {
    "greater_than": operator.gt,
    "at_least": operator.ge,
    "less_than": operator.lt,
    "at_most": operator.le,
}
_SIGNS: dict[Operator, str] = {
    "equals": "=",
    "not_equals": "!=",
    "greater_than": ">",
    "at_least": ">=",
    "less_than": "<",
    "at_most": "<=",
}
_SPELLINGS: dict[str, Operator] = {
    **{op: op for op in get_args(Operator)},
    **{sign: op for op, sign in _SIGNS.items()},
    "==": "equals",
}
# The first operator outside a quoted key. Keys such as "Signed in" end with one.
_TEXT_FORM = re.compile(
    rf"(?P<path>(?>\[ *{QUOTED} *\]|.)+?)"
    r"(?:(?P<sign>[!<>=]=|[<>=])| (?P<presence>exists|missing)$"
    r"| (?P<word>contains|matches|in(?! +(?:[!<>=]|(?:exists|missing)$))) )(?P<value>.*)",
    re.DOTALL,
)
_CHOICE = re.compile(rf"(?:^|,)(\s*{QUOTED}\s*(?=,|$)|[^,]*)")


def compile_filters(filters: Iterable[Filter]) -> Callable[[Event], bool]:
    """Whether an event passes all of them. Raises `ValueError(cause, fix)` for a bad filter."""
    tests = list(map(_compile, filters))
    return tests[0] if len(tests) == 1 else lambda event: all(test(event) for test in tests)


def filter_paths(filters: Iterable[Filter]) -> list[FieldPath]:
    return [parse_path(each.path) for each in filters]


def _compile(given: Filter) -> Callable[[Event], bool]:
    path = parse_path(given.path)
    if given.op == "matches":
        return _matches(path, given.value)
    test = _test(path, given.op, given.value)
    wanted = not (given.op == "not_equals" or (given.op == "exists" and given.value is False))
    return lambda event: any(map(test, values_at(event, path))) is wanted


def _test(path: FieldPath, op: Operator, value: Any) -> Callable[[Any], bool]:
    if op == "exists":
        if not isinstance(value, bool | None):
            raise ValueError('"exists" takes true or false', "leave the value out to mean true")
        return lambda found: found is not None
    if op == "in":
        if not isinstance(value, list | tuple) or not 0 < len(value) <= MAX_CHOICES:
            cause = f'"in" takes a list of 1 to {MAX_CHOICES:,} values'
            raise ValueError(cause, "write it like [paid, shipped]")
        for choice in value:
            _operand(op, choice)
        return one_of(value)
    text = _operand(op, value)
    if op in _ORDERS:
        if isinstance(value, bool):
            raise ValueError(f'"{op}" cannot compare with {text}', 'use "equals"')
        key = next(step for step in reversed(path) if isinstance(step, str))
        return ordered(_ORDERS[op], value, is_version=key.lower().endswith("version"))
    equals = one_of([value])
    if op == "contains":
        return lambda found: (
            any(map(equals, found)) if type(found) is list else type(found) is str and text in found
        )
    if op not in ("equals", "not_equals"):
        raise ValueError(f'unknown operator "{op}"', choose_from(op, get_args(Operator)))
    return equals


def _operand(op: Operator, value: Any) -> str:
    if value is None:
        raise ValueError(f'"{op}" needs a value', 'give one, or test for null with "exists": false')
    if (text := as_text(value)) is None or (isinstance(value, float) and not math.isfinite(value)):
        fix = 'put text in quotes, and use "in" for a choice of values'
        raise ValueError(f'"{op}" compares with text, a number, true or false', fix)
    if len(text) > MAX_TEXT:
        raise ValueError(f"the value is over {MAX_TEXT:,} characters", "shorten it")
    return text


def _matches(path: FieldPath, value: Any) -> Callable[[Event], bool]:
    source = _operand("matches", value)
    try:
        search = compile_pattern(source).search
    except ValueError as error:
        fix = "write a JavaScript regular expression, without the slashes"
        raise ValueError(f"the pattern is not valid: {error}", fix) from None

    def test(event: Event) -> bool:
        budget = Budget()
        texts = map(as_text, values_at(event, path))
        return any(text is not None and search(text, budget) for text in texts)

    return test


def parse_filter(text: str) -> Filter:
    """Read `properties.total>0`. Raises `ValueError(cause, fix)`.

    Values stay text: as a number, the version 4.10 would become 4.1.
    """
    if (match := _TEXT_FORM.fullmatch(text.strip())) is None:
        fix = (
            "write PATH=VALUE, or the same with !=, >, >=, <, <=, contains, in or matches, "
            'or "PATH exists" or "PATH missing"'
        )
        raise ValueError(f'"{text}" is not a filter', fix)
    path, value = match["path"].strip(), match["value"]
    if match["presence"]:
        parsed = Filter(path, "exists", None if match["presence"] == "exists" else False)
    elif match["word"] == "in":
        parsed = Filter(path, "in", list(map(_read_value, _CHOICE.findall(value))))
    else:
        parsed = Filter(path, _SPELLINGS[match["sign"] or match["word"]], _read_value(value))
    _compile(parsed)
    return parsed


def _read_value(text: str) -> str:
    if not (text := text.strip()):
        raise ValueError("a value is missing", 'give one, or write "" for empty text')
    return unquote(text) if re.fullmatch(QUOTED, text) else text


def format_filter(given: Filter) -> str:
    """The text form of a valid filter."""
    if given.op == "exists":
        test = " missing" if given.value is False else " exists"
    elif given.op == "in":
        test = " in " + ",".join(_write_value(choice, listed=True) for choice in given.value)
    else:
        test = _SIGNS.get(given.op, f" {given.op} ") + _write_value(given.value)
    with suppress(ValueError):
        if parse_filter(given.path + test).path == given.path.strip():
            return given.path.strip() + test
    return format_path(parse_path(given.path), quote_all=True) + test


def _write_value(value: Any, *, listed: bool = False) -> str:
    text = as_text(value) or ""
    is_plain = reads_plainly(text) and text[0] not in "\"'!<>="
    if listed and ("," in text or text in ("exists", "missing")):
        is_plain = False
    return text if is_plain else quote(text)
