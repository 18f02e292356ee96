"""Routes for trackers."""

from gateway.admin.api import Api, Call, Page, Paging, page, widened
from gateway.catalog import model, trackers
from gateway.catalog.tagged import PREFIX, tagged
from gateway.config.load import check_tracker
from gateway.config.trackers import Tagged, Tracker
from gateway.documents.document import Document
from gateway.documents.shapes import read_shape
from gateway.entities.model import Fill
from gateway.errors import Conflict, check_revision, missing

api = Api()


class TaggedPlace(model.Shape, frozen=True, kw_only=True):
    source: str
    event_type: str
    event: str  # empty: any that is not listed by name
    paths: tuple[str, ...]


class TrackerView(model.Shape, frozen=True, kw_only=True):
    name: str
    entity: str
    enabled: bool = True
    tracker: Tracker | None = None  # None: it comes from tags in plans
    places: tuple[TaggedPlace, ...] = ()  # of those tags
    fill: Fill | None  # None: it is not in force
    created_by: str = ""
    created_at: str = ""
    updated_by: str = ""
    updated_at: str = ""
    revision: int = 0


def _all(call: Call) -> dict[str, model.StoredTracker | Tagged]:
    return {**trackers.by_name(call.catalog), **tagged(call.catalog)}


def _view(call: Call, name: str, found: model.StoredTracker | Tagged) -> TrackerView:
    fill = call.services.tracking.progress(name)
    if isinstance(found, Tagged):
        places = tuple(
            TaggedPlace(source=source, event_type=kind, event=event, paths=paths)
            for source, kind, event, paths in found.places
        )
        return TrackerView(name=name, entity=found.entity, places=places, fill=fill)
    tracker = found.tracker
    return widened(TrackerView, found, entity=tracker.entity, enabled=tracker.enabled, fill=fill)


def _to_edit(call: Call) -> model.StoredTracker | None:
    """A name that is free is at revision 0."""
    if (name := call.path["name"]).startswith(PREFIX):
        raise Conflict(f'names that start with "{PREFIX}" stand for tags in plans; edit the plan')
    old = trackers.by_name(call.catalog).get(name)
    check_revision(f'tracker "{name}"', old.revision if old else 0, call.expected)
    return old


def _given(call: Call, old: model.StoredTracker | None) -> Tracker:
    name, config = call.path["name"], call.services.reporter.setup.config
    document = Document(f'tracker "{name[:100]}"')
    document.value = call.body
    sources, destinations = list(config.sources), list(config.destinations)
    if old:  # so that one can still be edited after a source of its has left the config file
        sources += old.tracker.sources
        destinations += old.tracker.destinations
    given = read_shape(document, Tracker)
    tracker = check_tracker(name, given, sources, destinations, document, ())
    document.raise_problems()
    return tracker


@api.route("GET /v2/trackers", "viewer", "List trackers", Page[TrackerView], query=Paging)
async def _trackers(call: Call) -> Page[TrackerView]:
    return page(list(_all(call).items()), call.query, lambda pair: _view(call, *pair))


@api.route("GET /v2/trackers/{name}", "viewer", "A tracker, and how far it has read", TrackerView)
async def _tracker(call: Call) -> TrackerView:
    name, known = call.path["name"], _all(call)
    if name not in known:
        raise missing("tracker", name, known)
    view = _view(call, name, known[name])
    call.revision = view.revision
    return view


@api.route("PUT /v2/trackers/{name}", "editor", "Add or replace it", TrackerView, body=Tracker)
async def _set_tracker(call: Call) -> TrackerView:
    async with call.catalog.edit(call.actor) as edit:
        stored = trackers.save(edit, call.path["name"], _given(call, _to_edit(call)))
    call.revision = stored.revision
    return _view(call, stored.name, stored)  # the index hears of an edit only once it is saved


@api.route("DELETE /v2/trackers/{name}", "editor", "Delete it")
async def _delete_tracker(call: Call) -> None:
    async with call.catalog.edit(call.actor) as edit:
        if _to_edit(call) is None:
            raise missing("tracker", call.path["name"], trackers.by_name(call.catalog))
        trackers.delete(edit, call.path["name"])
