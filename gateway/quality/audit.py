"""The event audit: what a source really sends, set against its plan."""

from collections import defaultdict
from typing import Literal

from gateway.catalog.model import Shape
from gateway.events.record import EventKey
from gateway.events.times import format_time
from gateway.fields.paths import FieldPath, format_path
from gateway.quality.auditor import Auditor
from gateway.quality.profiler import Expected
from gateway.quality.wording import display_name, in_order, type_names
from gateway.store import audit
from gateway.store.audit import Seen, Sighting

# "preset" is what SDKs add by themselves, and "unplanned" is all else that the plan lacks.
Status = Literal["reported", "not_reported", "unplanned", "preset"]
Sightings = dict[FieldPath, list[Sighting]]


class _Audited(Shape, frozen=True, kw_only=True):
    status: Status
    first_seen: str | None
    last_seen: str | None


class AuditedProperty(_Audited, frozen=True, kw_only=True):
    path: str
    types: list[str]
    planned_types: list[str]
    required: bool
    wrong_types: list[str]


class AuditedEvent(_Audited, frozen=True, kw_only=True):
    type: str
    name: str
    properties: list[AuditedProperty]


def is_allowed(json_type: str, types: frozenset[str]) -> bool:
    return json_type in types or (json_type == "integer" and "number" in types)


def status_of(event: EventKey, expected: Expected, is_seen: bool) -> Status:
    if event in expected.versions:
        return "reported" if is_seen else "not_reported"
    return "preset" if expected.plan and event[1] in expected.plan.exempt_events else "unplanned"


async def seen_events(auditor: Auditor, source: str) -> dict[EventKey, Seen]:
    await auditor.catch_up()
    return {(seen.type, seen.name): seen for seen in await auditor.db.run(audit.events, source)}


async def sightings(auditor: Auditor, events: list[Seen]) -> defaultdict[int, Sightings]:
    found: defaultdict[int, Sightings] = defaultdict(dict)
    for one in await auditor.db.run(audit.properties, [seen.id for seen in events]):
        found[one.event].setdefault(one.path, []).append(one)
    return found


async def audited(
    auditor: Auditor, events: list[EventKey], seen: dict[EventKey, Seen], expected: Expected
) -> list[AuditedEvent]:
    found = await sightings(auditor, [seen[event] for event in events if event in seen])
    return [
        AuditedEvent(
            type=event[0],
            name=display_name(event),
            status=status_of(event, expected, own is not None),
            first_seen=format_time(own.first) if own else None,
            last_seen=format_time(own.last) if own else None,
            properties=_properties(event, found[own.id] if own else {}, expected),
        )
        for event in events
        for own in [seen.get(event)]
    ]


def _properties(event: EventKey, found: Sightings, expected: Expected) -> list[AuditedProperty]:
    layout, views = expected.layout(event), []
    for path in in_order(layout.properties.keys() | found.keys()):
        planned, own = layout.properties.get(path), found.get(path, [])
        types = {one.type for one in own}
        wrong = [name for name in types if planned and not is_allowed(name, planned.types)]
        status: Status = "preset" if layout.is_preset(*event, path) else "unplanned"
        if "integer" in types and ("number" in types or (planned and "number" in planned.types)):
            types = types - {"integer"} | {"number"}
        views.append(
            AuditedProperty(
                path=format_path(path),
                status=("reported" if own else "not_reported") if planned else status,
                types=sorted(types),
                planned_types=type_names(planned.types) if planned else [],
                required=bool(planned and planned.required),
                wrong_types=sorted(wrong),
                first_seen=format_time(min(one.first for one in own)) if own else None,
                last_seen=format_time(max(one.last for one in own)) if own else None,
            )
        )
    return views
