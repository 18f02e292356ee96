"""A payload as lines of indented JSON, with the fields that break the plan picked out."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from gateway.events.codec import decode, encode
from gateway.validation import violations

_INDENT = "  "


class Line(NamedTuple):
    indent: str
    text: str
    faults: str = ""  # in words, if this line's field has any
    is_missing: bool = False


class _Faults:
    """Places are JSON Pointers, as in the annotations."""

    def __init__(self, annotations: list[dict[str, Any]]) -> None:
        self.at: defaultdict[str, list[str]] = defaultdict(list)
        self.missing: defaultdict[str, list[str]] = defaultdict(list)
        for given in annotations:
            place, name = given["meta"].get("instancePath", ""), given["property"]
            if given["type"] == violations.MISSING:
                self.missing[place].append(name)
            elif given["type"] == violations.UNPLANNED_EVENT:
                self.at["/event"].append("not in the plan")
            elif given["type"] == violations.UNPLANNED_PROPERTY:
                self.at[f"{place}/{violations.escape(name)}"].append("not in the plan")
            else:
                self.at[place].append(given["message"])


def highlighted(payload: Any, annotations: list[dict[str, Any]], most: int) -> list[Line]:
    """The first `most` lines. What was not JSON when it came is shown as the text that it was."""
    value = decode(bytes(payload)) if isinstance(payload, msgspec.Raw) else payload
    if isinstance(value, str):
        return [Line("", text) for text in value.splitlines()[:most]]
    return list(islice(_lines(value, _Faults(annotations), "", "", "", ""), most))


def _lines(
    value: Any, faults: _Faults, place: str, indent: str, label: str, comma: str
) -> Iterator[Line]:
    own, is_object = "; ".join(dict.fromkeys(faults.at.get(place, ()))), isinstance(value, dict)
    missing = dict.fromkeys(faults.missing.get(place, ())) if is_object else {}
    if not (isinstance(value, dict | list) and (value or missing)):
        yield Line(indent, f"{label}{_json(value)}{comma}", own)
        return
    opening, closing = "{}" if is_object else "[]"
    yield Line(indent, label + opening, own)
    for name in missing:
        yield Line(indent + _INDENT, _json(name), "missing, but required", True)
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for number, (key, item) in enumerate(members, 1):
        yield from _lines(
            item,
            faults,
            f"{place}/{violations.escape(key)}",
            indent + _INDENT,
            f"{_json(key)}: " if is_object else "",
            "," * (number < len(value)),
        )
    yield Line(indent, closing + comma)


def _json(value: Any) -> str:
    return bytes(encode(value)).decode()
