"""Routes that look up tracked entities, and the events behind their entries."""

from typing import Annotated

from msgspec import Meta

from gateway.admin.api import Api, Call
from gateway.catalog import model
from gateway.catalog.trackers import by_name
from gateway.config.trackers import Tagged
from gateway.entities.model import EntityTypes, Timeline, Values
from gateway.fields.paths import parse_path
from gateway.fields.templates import Template
from gateway.quality.payloads import StoredEvent, stored_event

api = Api()


class Prefix(model.Shape, frozen=True, kw_only=True):
    prefix: str = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


def _is_personal(call: Call, entity: str) -> bool:
    """Whether its values come from fields that this caller may not see."""
    paths: set[str] = set()
    for one in call.services.tracking.wanted.values() if call.masks else ():
        if one.entity == entity:
            listed = [p[3] for p in one.places] if isinstance(one, Tagged) else one.alternatives()
            paths.update(*listed)
    return any(mask.touches(parse_path(path)) for path in paths for mask in call.masks.values())


@api.route("GET /v2/entities", "viewer", "List entity types", EntityTypes, locks=False)
async def _types(call: Call) -> EntityTypes:
    return EntityTypes(types=call.services.lookup.types())


@api.route(
    "GET /v2/entities/{type}",
    "viewer",
    "Search an entity type's values by prefix",
    Values,
    query=Prefix,
    locks=False,
)
async def _values(call: Call) -> Values:
    if _is_personal(call, call.path["type"]):  # a search would list what payload views mask
        found = await call.services.lookup.values(call.path["type"], call.query.prefix, 1)
        return Values(values=[v for v in found.values if v == call.query.prefix], more=False)
    return await call.services.lookup.values(call.path["type"], call.query.prefix, call.query.limit)


@api.route(
    "GET /v2/entities/{type}/{value}", "viewer", "An entity's latest entries", Timeline, locks=False
)
async def _timeline(call: Call) -> Timeline:
    entity = call.path["type"]
    trackers = (stored.tracker for stored in by_name(call.catalog).values())
    texts = [
        text
        for tracker in trackers
        if tracker.entity == entity
        for text in (tracker.message, tracker.success_message, tracker.failure_message)
    ]
    quoted = [path for text in texts for path in Template(text).paths.values()]
    hidden = {source for source, mask in call.masks.items() if any(map(mask.touches, quoted))}
    return await call.services.lookup.timeline(entity, call.path["value"], hidden)


@api.route("GET /v2/events/{offset}", "viewer", "One stored event", StoredEvent, locks=False)
async def _event(call: Call) -> StoredEvent:
    return await stored_event(call.services.scans.store, call.path["offset"], call.masks)
