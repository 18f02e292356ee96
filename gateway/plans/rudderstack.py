"""RudderStack's JSON plans: a JSON Schema of the whole message for each event."""

from collections.abc import Iterator
from typing import Any

from gateway.documents.document import Document
from gateway.documents.problems import Place, choose_from
from gateway.validation.dialect import find_problems
from gateway.validation.model import Plan, Rule
from gateway.validation.violations import pointer

_TYPES = ("track", "identify", "page", "screen", "group")


def recognises(value: Any) -> bool:
    match value:
        case {"rules": dict()}:
            return True
        case {"events": []}:
            return set(value).isdisjoint(_TYPES)  # those keys hold rules in our own form
        case {"events": [*entries]}:
            return any(isinstance(e, dict) and e.keys() & {"rules", "eventType"} for e in entries)
    return False


def read(document: Document, default_name: str) -> Plan:
    top = document.value
    rules = (_rule(document, place, entry) for place, entry in _entries(document))
    name = str(top.get("display_name") or top.get("name") or default_name)
    version = top.get("version")
    return Plan(
        id=str(top.get("id") or name),
        name=name,
        version=version if type(version) is int and 0 <= version < 1 << 63 else 1,
        description=str(top.get("description") or ""),
        rules=tuple(filter(None, rules)),
    )


def _entries(document: Document) -> Iterator[tuple[Place, Any]]:
    if isinstance(events := document.value.get("events"), list):
        yield from ((("events", index), entry) for index, entry in enumerate(events))
        return
    for key, value in document.value["rules"].items():
        if key == "events" and isinstance(value, list):
            yield from ((("rules", key, index), entry) for index, entry in enumerate(value))
        elif key in _TYPES[1:]:
            yield ("rules", key), {"eventType": key, "rules": value}
        elif key == "events":
            document.report(("rules", key), "this is not a list", "list the events in [ ]")
        elif value:
            fix = choose_from(key, ("events", *_TYPES[1:]))
            document.report(("rules", key), f'"{key}" is not part of a RudderStack plan', fix)


def _rule(document: Document, place: Place, entry: Any) -> Rule | None:
    if not isinstance(entry, dict) or not isinstance(schema := entry.get("rules"), dict):
        fix = 'write {"name": ..., "eventType": ..., "rules": JSON Schema}'
        document.report(place, 'an event needs "rules"', fix)
        return None
    kind, name = str(entry.get("eventType") or "track"), entry.get("name") or ""
    if kind.lower() not in (*_TYPES, "alias"):
        document.report(place, f'unknown eventType "{kind}"', choose_from(kind, _TYPES))
        return None
    kind = kind.lower()
    if not isinstance(name, str) or (kind == "track" and not name):
        document.report(place, 'a track event needs a "name"', "add the name that SDKs send")
        return None
    label = f'event "{name}"' if name else f"the {kind} rule"
    for problem in find_problems(schema):
        at = (*place, "rules", *problem.place)
        document.report(at, problem.cause, problem.fix, f"{label}, #{pointer(problem.place)}")
    # RudderStack takes empty rules for no rule, and never uses a named rule of another type.
    if not schema or kind == "alias" or (kind != "track" and name):
        return None
    return Rule(
        type=kind, name=name, schema=schema, description=str(entry.get("description") or "")
    )
