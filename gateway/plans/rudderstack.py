"""RudderStack's JSON plans: a JSON Schema of the whole message for each event."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from gateway.documents.document import Document
from gateway.documents.problems import Place, choose_from
from gateway.names import PLANNED_TYPES
from gateway.plans import vendor
from gateway.plans.vendor import Notes
from gateway.validation.model import Plan, Rule, Schema


def read(document: Document, default_name: str, notes: Notes) -> Plan:
    top = document.value
    rules = (_rule(document, place, entry, notes) for place, entry in _entries(document, notes))
    plan = vendor.plan_of(top, default_name, vendor.first_of_each(filter(None, rules), notes))
    exempt = _texts(document, ("exemptEvents",), top.get("exemptEvents"))
    return replace(plan, exempt_events=frozenset(exempt))


def _entries(document: Document, notes: Notes) -> Iterator[tuple[Place, Any]]:
    top = document.value
    for key in ("events", "data"):
        if isinstance(events := top.get(key), list):
            if type(total := top.get("total")) is int and total > len(events):
                notes.add("the plan", f"this is one page, with {len(events)} of {total} events")
            yield from (((key, index), entry) for index, entry in enumerate(events))
            return
    for key, value in top["rules"].items():
        if key == "events" and isinstance(value, list):
            yield from ((("rules", key, index), entry) for index, entry in enumerate(value))
        elif key in PLANNED_TYPES[1:]:
            yield ("rules", key), {"eventType": key, "rules": value}
        elif key == "events":
            document.report(("rules", key), "this is not a list", "list the events in [ ]")
        elif key == "global" and value:
            notes.add("the global rule", "left out, since RudderStack does not use it")
        elif value:
            fix = choose_from(key, ("events", *PLANNED_TYPES[1:]))
            document.report(("rules", key), f'"{key}" is not part of a RudderStack plan', fix)


def _texts(document: Document, place: Place, value: Any) -> tuple[str, ...]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    if value is not None:
        document.report(place, "this is not a list of names", 'write it like ["one", "two"]')
    return ()


def _rule(document: Document, place: Place, entry: Any, notes: Notes) -> Rule | None:
    if not isinstance(entry, dict) or not isinstance(entry.get("rules"), dict):
        fix = 'write {"name": ..., "eventType": ..., "rules": JSON Schema}'
        document.report(place, 'an event needs "rules"', fix)
        return None
    kind, name = str(entry.get("eventType") or "track"), entry.get("name") or ""
    if kind.lower() not in (*PLANNED_TYPES, "alias"):
        document.report(place, f'unknown eventType "{kind}"', choose_from(kind, PLANNED_TYPES))
        return None
    kind = kind.lower()
    if not isinstance(name, str) or (kind == "track" and not name):
        document.report(place, 'a track event needs a "name"', "add the name that SDKs send")
        return None
    label = vendor.label_of(kind, name)

    def schema(key: str) -> Schema:
        tidy = vendor.tidied(entry[key], label, notes)
        vendor.is_enforceable(document, (*place, key), label, tidy)
        return tidy

    rules = schema("rules")
    if reason := _why_unused(kind, name, entry["rules"]):
        notes.add(label, f"left out, since {reason}")
        return None
    notes.check_name(label, name)
    either = kind == "identify" and isinstance(entry.get("rulesWithoutTraits"), dict)
    category = entry.get("category")
    return Rule(
        type=kind,
        name=name,
        schema=rules,
        schema_without_traits=schema("rulesWithoutTraits") if either else None,
        display_name=str(entry.get("displayName") or ""),
        description=str(entry.get("description") or ""),
        tags=_texts(document, (*place, "tags"), entry.get("tags")),
        category=str((category.get("name") if isinstance(category, dict) else category) or ""),
    )


def _why_unused(kind: str, name: str, schema: Schema) -> str | None:
    if not schema:
        return 'RudderStack takes empty "rules" for no rule'
    if kind == "alias":
        return "alias calls are not validated"
    if kind != "track" and name:
        return f"RudderStack never uses a named {kind} rule"
    return None
