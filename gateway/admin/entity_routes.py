"""Routes that look up tracked entities, and the events behind their entries."""

from typing import Annotated

from msgspec import Meta

from gateway.admin.api import Api, Call
from gateway.catalog import model
from gateway.entities.model import EntityTypes, StoredEvent, Timeline, Values

api = Api()


class Prefix(model.Shape, frozen=True, kw_only=True):
    prefix: str = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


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
    return await call.services.lookup.values(call.path["type"], call.query.prefix, call.query.limit)


@api.route(
    "GET /v2/entities/{type}/{value}", "viewer", "An entity's latest entries", Timeline, locks=False
)
async def _timeline(call: Call) -> Timeline:
    return await call.services.lookup.timeline(call.path["type"], call.path["value"])


@api.route("GET /v2/events/{offset}", "viewer", "One stored event", StoredEvent, locks=False)
async def _event(call: Call) -> StoredEvent:
    return await call.services.lookup.event(call.path["offset"])
