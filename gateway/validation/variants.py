"""A variant's case in JSON Schema: an `if` on the values of one property, and its `then`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from gateway.validation.model import Schema

# Marks a case that a plan wrote as a variant. Its violations read as those of the rest of
# the rule: no summary is added, and its properties stay planned when it fails.
VARIANT = "x-variant"


class Case(NamedTuple):
    discriminator: str
    values: list[Any]
    is_default: bool  # it is for every value but those
    then: Schema


def write_case(name: str, values: Iterable[Any], then: Schema, is_default: bool = False) -> Schema:
    listed = {"enum": list(values)}
    test = {"not": listed} if is_default else listed
    return {VARIANT: True, "if": {"properties": {name: test}, "required": [name]}, "then": then}


def read_case(part: Any) -> Case | None:
    """The case that a part of an `allOf` is, marked or not. It may have further keywords."""
    match part:
        case {"if": {"properties": dict(tests)}, "then": dict(then)} if len(tests) == 1:
            [(name, test)] = tests.items()
            is_default = isinstance(test, dict) and "not" in test
            match test["not"] if is_default else test:
                case {"enum": values}:
                    return Case(name, values, is_default, then)
                case {"const": value}:
                    return Case(name, [value], is_default, then)
    return None
