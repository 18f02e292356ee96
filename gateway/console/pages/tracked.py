"""Looking up tracked entities, and editing the trackers that find them."""

from typing import Any

from aiohttp import web

from gateway.catalog.trackers import by_name
from gateway.config.trackers import DEFAULT_NAME, Tracker
from gateway.console import tracker_form
from gateway.console.entered import whole
from gateway.console.visit import Pages, Visit
from gateway.errors import Conflict, Invalid, Missing
from gateway.events.record import EVENT_TYPES

pages = Pages()

_ONE = "/v2/trackers/{name}"


@pages.page("/tracked")
async def _search(visit: Visit) -> web.Response:
    types, found = (await visit.api("GET /v2/entities")).types, None
    filled_first = (kind.name for kind in sorted(types, key=lambda kind: not kind.entries))
    if chosen := visit.get("type") or next(filled_first, ""):
        query = {"prefix": visit.get("prefix").lstrip(), "limit": 60}
        found = await visit.api("GET /v2/entities/{type}", query=query, type=chosen)
    return visit.render("tracked/search.html", types=types, chosen=chosen, found=found)


@pages.page("/entity")
async def _timeline(visit: Visit) -> web.Response:
    entity: dict[str, Any] = {"type": visit.get("type"), "value": visit.get("value")}
    try:
        timeline = await visit.api("GET /v2/entities/{type}/{value}", **entity)
    except Missing as why:
        response = visit.render("tracked/entity.html", timeline=None, why=str(why), **entity)
        response.set_status(404)
        return response
    return visit.render("tracked/entity.html", timeline=timeline, **entity)


@pages.page("/trackers")
async def _trackers(visit: Visit) -> web.Response:
    return visit.render(
        "tracked/trackers.html",
        trackers=await visit.api("GET /v2/trackers", query={"page": visit.get("page")}),
        path_lines=tracker_form.path_lines,
    )


async def _named(visit: Visit) -> Any:
    return await visit.api(f"GET {_ONE}", name=name) if (name := visit.get("name")) else None


@pages.page("/tracker")
async def _tracker(visit: Visit) -> web.Response:
    view, config = await _named(visit), visit.services.reporter.setup.config
    if view is None and not visit.can("editor"):
        return visit.redirect("/trackers")
    tracker = (view and view.tracker) or Tracker()
    return visit.render(
        "tracked/tracker.html",
        view=view,
        tracker=tracker,
        paths=tracker_form.path_lines(tracker),
        success=tracker_form.success_lines(tracker),
        sources=sorted({*config.sources, *tracker.sources}),
        destinations=sorted({*config.destinations, *tracker.destinations}),
        types=EVENT_TYPES,
        is_default=visit.get("name") == DEFAULT_NAME,
    )


@pages.action("/tracker/save", "/tracker")
async def _save(visit: Visit) -> web.Response:
    old = await _named(visit)
    if not (name := old.name if old else visit.text("called").strip()):
        raise Invalid("give the tracker a name")
    if not old and name in by_name(visit.services.catalog):
        raise Conflict(f'there is a tracker "{name}" already; choose another name')
    body = tracker_form.posted(visit, (old and old.tracker) or Tracker())
    revision = whole("the revision", visit.text("revision"))
    await visit.api(f"PUT {_ONE}", body=body, expected=revision, name=name)
    return visit.redirect("/trackers", f'Saved "{name}".')


@pages.action("/trackers/switch", "/trackers")
async def _switch(visit: Visit) -> web.Response:
    old = await visit.api(f"GET {_ONE}", name=visit.text("name"))
    enabled = visit.text("to") == "on"
    body = tracker_form.as_body(old.tracker or Tracker()) | {"enabled": enabled}
    await visit.api(f"PUT {_ONE}", body=body, expected=old.revision, name=old.name)
    notice = f'{"Enabled" if enabled else "Disabled"} "{old.name}".'
    return visit.redirect(visit.here("/trackers"), notice)


@pages.action("/tracker/delete", "/tracker")
async def _delete(visit: Visit) -> web.Response:
    await visit.api(f"DELETE {_ONE}", name=(name := visit.get("name")))
    done = "Restored the default for" if name == DEFAULT_NAME else "Deleted"
    return visit.redirect("/trackers", f'{done} "{name}".')
