"""Tells the formats apart by what a file holds, whatever it is called."""

import codecs
import re
from itertools import islice
from typing import Any, Literal

from gateway.names import PLANNED_TYPES

# A comment or a code fence above JSON is a mistake in JSON, not the title of a sheet.
_JSON = re.compile(rb'\s*+((//|/\*|```).*\n\s*+)*+(\{\s*("|\}|$)|\[\s*([\[\]{]|$))')
_LINE = re.compile(rb"^[ \t]*(?!---|%YAML)([^\s#].*)", re.MULTILINE)
_KEY = re.compile(rb"""\{|["']?[a-z_][\w-]*["']? *:(\s|$)""")
_BLOCK = re.compile(
    rb"^ *(events|identify|types|common|rules|spec) *:[ \t]*(#.*)?\r?\n\s*[ \t]\S",
    re.MULTILINE | re.IGNORECASE,
)
_PROJECT_FILE = re.compile(rb"""(^|[{,] *)["']?version["']? *:\s*["']?rudder/""", re.MULTILINE)
_HEAD = 1 << 16
_AVO_HEADERS = (b"property value type", b"is property required?")


def syntax_of(data: bytes) -> Literal["json", "yaml", "table"]:
    """Judged without parsing, so that a broken plan gets the error of its own syntax."""
    head = data[:_HEAD].removeprefix(codecs.BOM_UTF8)
    if _JSON.match(head):
        return "json"
    # A sheet's title may look like one YAML key, but its header row does not.
    lines = [line[1] for line in islice(_LINE.finditer(head), 2)]
    keys = [bool(_KEY.match(line)) for line in lines]
    is_flow = bool(lines) and lines[0].startswith(b"{")
    return "yaml" if all(keys) or is_flow or _BLOCK.search(head) else "table"


def is_workbook(archive: bytes) -> bool:
    """A zip holds the names of its members as plain bytes."""
    return b"[Content_Types].xml" in archive or b"xl/workbook" in archive


def is_project_file(data: bytes) -> bool:
    return b"rudder/" in data and bool(_PROJECT_FILE.search(data.removeprefix(codecs.BOM_UTF8)))


def is_avo_table(data: bytes) -> bool:
    header = data[:_HEAD].partition(b"\n")[0].lower()
    return all(words in header for words in _AVO_HEADERS)


def format_of(value: Any) -> str:
    """The format of parsed JSON or YAML. Whatever is no vendor's is taken for ours."""
    match value:
        case {"rules": [*rules]} | {"data": {"rules": [*rules]}}:
            return _listed(rules)
        case [{"jsonSchema": _}, *_]:
            return _listed(value)
        case {"rules": dict()}:
            return "segment-legacy" if _is_segment(value) else "rudder-json"
        case {"events": []} if set(value).isdisjoint(PLANNED_TYPES):  # those hold our own rules
            return "rudder-json"
        case {"events": [*entries]} | {"data": [*entries]}:
            events = _mappings(entries)
            if any(map(_is_avo, events)):
                return "avo"
            if any("identitySection" in event for event in events):
                return "rudder-api"
            if any(event.keys() & {"rules", "eventType"} for event in events):
                return "rudder-json"
    return "gateway-yaml"


def _mappings(entries: Any) -> list[dict[str, Any]]:
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []


def _listed(rules: list[Any]) -> str:
    schemas = _mappings([rule.get("jsonSchema") for rule in _mappings(rules)])
    return "typewriter-flat" if any("eventMetadata" in s for s in schemas) else "segment-rules"


def _is_avo(event: dict[str, Any]) -> bool:
    match event:
        case {"actions": _} | {"rules": {"nameMapping": _}}:
            return True
        case {"rules": {"properties": {"nameMapping": _}}}:
            return True
    return False


def _is_segment(top: dict[str, Any]) -> bool:
    """RudderStack's older layout is a copy of Segment's, so only small marks tell them apart."""
    events = _mappings(top["rules"].get("events"))
    if top.keys() & {"creationType", "workspaceId", "version"} or any(
        "eventType" in event or "-" in str(event.get("version")) for event in events
    ):
        return False
    return bool(
        top.keys() & {"display_name", "create_time", "update_time"}
        or str(top.get("name")).startswith("workspaces/")
        or top["rules"].keys() & {"global", "identify_traits", "group_traits"}
        or any("version" in event or _has_placeholders(event) for event in events)
    )


def _has_placeholders(event: dict[str, Any]) -> bool:
    match event:
        case {"rules": {"properties": {"context": _, "traits": _, "properties": _}}}:
            return True
    return False
