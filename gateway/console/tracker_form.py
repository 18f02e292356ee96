"""A tracker as the fields of a form, and back."""

import re
from typing import Any

import msgspec

from gateway.config.trackers import Tracker
from gateway.console.entered import lines
from gateway.console.visit import Visit
from gateway.errors import Invalid
from gateway.fields.filters import format_filter, parse_filter
from gateway.fields.paths import QUOTED, format_path, parse_path

_JOIN = " + "
_JOINED = re.compile(rf"(?P<path>(?>\[ *{QUOTED} *\]|.)+?)(?: \+ |$)")
_MESSAGES = ("message", "success_message", "failure_message")


def path_lines(tracker: Tracker) -> list[str]:
    """A line for each alternative."""
    return [_JOIN.join(map(_unmistakable, paths)) for paths in tracker.alternatives()]


def _unmistakable(path: str) -> str:
    return format_path(parse_path(path), quote_all=True) if _JOIN in path else path


def success_lines(tracker: Tracker) -> list[str]:
    return list(map(format_filter, tracker.success))


def as_body(fields: Tracker | dict[str, Any]) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(fields), type=dict[str, Any])


def posted(visit: Visit, old: Tracker) -> dict[str, Any]:
    alternatives = [
        [found["path"].strip() for found in _JOINED.finditer(line)]
        for line in lines(visit.text("paths"))
    ]
    # As text a filter loses its value's type, so one that was not edited stays as it was.
    known = dict(zip(success_lines(old), old.success, strict=True))
    try:
        success = [known.get(line) or parse_filter(line) for line in lines(visit.text("success"))]
    except ValueError as error:
        raise Invalid("; ".join(error.args)) from None
    fields = {
        "entity": visit.text("entity").strip(),
        "separator": visit.text("separator") or Tracker().separator,
        "events": lines(visit.text("events")),
        "direction": "send" if visit.texts("destinations") else "receive",
        "success": success,
        "enabled": bool(visit.text("enabled")),
        **{key: visit.texts(key) for key in ("sources", "types", "destinations")},
        **{key: visit.text(key) for key in _MESSAGES},
    }
    if len(alternatives) == 1:
        return as_body(fields | {"paths": alternatives[0]})
    return as_body(fields | {"any_of": [own if own[1:] else own[0] for own in alternatives]})
