"""Tests on the fields of an event."""

from typing import Any, Literal

import msgspec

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
