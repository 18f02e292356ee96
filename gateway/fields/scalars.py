"""A JSON value as text and as a number, so that 42, 42.0 and "42" can be taken for one."""

import re
from decimal import Decimal
from typing import Any

from gateway.events.codec import ExactFloat

# The exponent is bounded because a number gets written out in full.
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")


def as_number(value: Any) -> Decimal | None:
    """The exact value of a number, or of text that spells one."""
    if type(value) is int:
        return Decimal(value)
    text = _spelling(value) if isinstance(value, float) else value
    return Decimal(text) if type(text) is str and _NUMBER.fullmatch(text) else None


def as_text(value: Any) -> str | None:
    """None for null, an array or an object. A number has no exponent or needless zeros."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value).lower()
    if not isinstance(value, float):
        return None
    if (number := as_number(value)) is None:
        return _spelling(value)
    text = format(number, "f") if number else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _spelling(value: float) -> str:
    return value.text if isinstance(value, ExactFloat) else repr(value)
