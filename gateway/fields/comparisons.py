"""When a field equals a value, and when it is the greater, whatever types the two have."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from gateway.fields.scalars import as_number, as_text

_VERSION = re.compile(r"v?([0-9]{1,18}(?:\.[0-9]{1,18})*)(-[\w.-]+)?(?:\+[\w.-]+)?")


def one_of(choices: Sequence[Any]) -> Callable[[Any], bool]:
    """Two texts are compared as text, so "4.10" is not "4.1", though the number 4.1 is both."""
    texts = set(map(as_text, choices))
    numbers = set(map(as_number, choices)) - {None}
    true_numbers = {as_number(c) for c in choices if not isinstance(c, str)} - {None}

    def equals(value: Any) -> bool:
        if isinstance(value, str):
            return value in texts or (bool(true_numbers) and as_number(value) in true_numbers)
        return as_text(value) in texts if isinstance(value, bool) else as_number(value) in numbers

    return equals


def ordered(
    holds: Callable[[Any, Any], bool], bound: Any, *, is_version: bool
) -> Callable[[Any], bool]:
    """Whether `holds(value, bound)`. `is_version` says that 4.10 comes after 4.9."""
    bound_text = as_text(bound) or ""
    bound_number, bound_version = as_number(bound), _version(bound_text)
    prefers_version = is_version and bound_version is not None

    def compare(value: Any) -> bool:
        number = as_number(value)
        if number is not None and bound_number is not None and not prefers_version:
            return holds(number, bound_number)
        if isinstance(value, bool) or (text := as_text(value)) is None:
            return False
        if bound_version and (version := _version(text)):
            return holds(version, bound_version)
        # As text, "unknown" would be greater than every number and version.
        is_text = number is None and bound_number is None and bound_version is None
        return is_text and holds(text, bound_text)

    return compare


def _version(text: str) -> tuple[list[int], bool, str] | None:
    """A key by which 4.2 is 4.2.0, and comes after 4.2.0-beta."""
    if (match := _VERSION.fullmatch(text)) is None or (match[2] and "." not in match[1]):
        return None  # the second is a date, such as 2025-01-02
    parts = list(map(int, match[1].split(".")))
    while parts and not parts[-1]:
        parts.pop()
    return parts, not match[2], match[2] or ""
