"""Finds the catalog's entries by name or id, and builds trees of properties from names."""

import json
from collections.abc import Iterable

from gateway.cli.remote import Json, Remote, address, refusal
from gateway.names import PLANNED_TYPES

CATALOG = "/v2/catalog"
NOUNS = {
    "events": "event",
    "properties": "property",
    "categories": "category",
    "custom-types": "custom-type",
}
_ID_PREFIXES = {"events": "ev_", "properties": "prop_", "categories": "cat_", "custom-types": "ct_"}


def label(entry: Json) -> str:
    """Only track events have names."""
    return str(entry["name"] or entry.get("eventType", ""))


def rules_of(entry: Json) -> Json:
    return entry.get("propConfig") or entry.get("config") or {}


def rules_text(entry: Json) -> str:
    rules = rules_of(entry).items()
    return " ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in rules)


def _named(remote: Remote, kind: str, name: str) -> list[Json]:
    return list(remote.pages(address(CATALOG, kind), name=name))


def find(remote: Remote, kind: str, wanted: str) -> Json:
    """By name, by id, or for an event without a name by its type."""
    found = _named(remote, kind, wanted) if wanted else []
    is_type = kind == "events" and wanted in PLANNED_TYPES[1:]
    if not found and is_type:
        found = list(remote.pages(address(CATALOG, kind), eventType=wanted))
    if not found and wanted.startswith(_ID_PREFIXES[kind]):
        found = [remote.call("GET", address(CATALOG, kind, wanted))]
    if not found:
        how = f"event --type {wanted}" if is_type else f"{NOUNS[kind]} NAME"
        raise refusal(
            f'the catalog has no {NOUNS[kind]} "{wanted}"; see "gateway catalog list {kind}", '
            f'or add it with "gateway catalog add {how}"'
        )
    if len(found) > 1:
        choices = (
            f"  {e['id']}  {e.get('type') or 'any'}  {rules_text(e)}".rstrip() for e in found
        )
        raise refusal(f'{len(found)} {kind} are named "{wanted}"; give one of these ids:', *choices)
    return found[0]


def add_members(remote: Remote, tree: list[Json], paths: Iterable[tuple[str, bool | None]]) -> None:
    """Each path comes with whether it is required; None leaves that as it is."""
    for path, required in paths:
        # A name may itself hold dots.
        whole = any(m["name"] == path for m in tree) or (
            "." in path and _named(remote, "properties", path)
        )
        *parents, last = [path] if whole else path.replace("[]", "").split(".")
        level = tree
        for step in parents:
            parent = _member(remote, level, step)
            level = parent["properties"] = parent.get("properties") or []
        member = _member(remote, level, last)
        if required is not None:
            member["required"] = required


def _member(remote: Remote, level: list[Json], wanted: str) -> Json:
    """What is there already wins, so a name that several properties share is no obstacle."""
    if present := next((m for m in level if wanted in (m["name"], m["id"])), None):
        return present
    entry = find(remote, "properties", wanted)
    if namesake := next((m for m in level if m["name"] == entry["name"]), None):
        namesake["id"] = entry["id"]
        return namesake
    level.append({"id": entry["id"], "name": entry["name"]})
    return level[-1]
