"""Sources, and what each one sends: metrics, violations, the audit, and single events."""

from typing import Any

from aiohttp import web

from gateway.console.policies import mode_of
from gateway.console.polls import Polls
from gateway.console.source_frame import ask, given, show
from gateway.console.visit import Pages, Visit
from gateway.events.times import format_time

pages = Pages()
_polls = Polls()

_WITHIN = ("period", "plan", "version")


@pages.page("/sources")
async def _sources(visit: Visit) -> web.Response:
    sources = await visit.api("GET /v2/sources", query=given(visit, "page"))
    counts = (await visit.api("GET /v2/ledger"))["sources"]
    return visit.render("source/list.html", sources=sources, counts=counts, mode_of=mode_of)


async def _totals(visit: Visit) -> dict[str, Any]:
    """With the plans that the filter offers, by the id that they stamp on events."""
    totals = await ask(visit, "GET /metrics", query=given(visit, *_WITHIN))
    catalog, chosen = visit.services.catalog, visit.get("plan")
    names = {key: h.name for h in catalog.plans for key in (h.id, catalog.version(h).stamp)}
    offered = [*(version.plan for version in totals.versions), *filter(None, [chosen])]
    return {"totals": totals, "plans": {plan: names.get(plan, plan) for plan in offered}}


@pages.page("/source")
async def _metrics(visit: Visit) -> web.Response:
    events = await ask(visit, "GET /events", query=given(visit, *_WITHIN, "search", "page"))
    return await show(visit, "metrics", events=events, **await _totals(visit))


@pages.page("/source/violations")
async def _violations(visit: Visit) -> web.Response:
    query = given(visit, *_WITHIN, "event", "search", "page")
    violations = await ask(visit, "GET /violations", query=query)
    return await show(visit, "violations", violations=violations, **await _totals(visit))


@pages.page("/source/violation")
async def _violation(visit: Visit) -> web.Response:
    query = given(visit, *_WITHIN)
    violation = await ask(visit, "GET /violations/{id}", query=query, id=visit.get("id"))
    return await show(visit, "violation", violation=violation)


@pages.page("/source/audit")
async def _audit(visit: Visit) -> web.Response:
    query = given(visit, "event", "search", "status", "page")
    return await show(visit, "audit", events=await ask(visit, "GET /audit", query=query))


async def _arrivals(visit: Visit) -> dict[str, Any]:
    query = given(visit, "search", "violating") | {"limit": "30"}
    events = await ask(visit, "GET /live", query=query)
    return {"events": events, "today": format_time(visit.services.catalog.clock())[:10]}


@pages.page("/source/live")
async def _live(visit: Visit) -> web.Response:
    return await show(visit, "live", **await _arrivals(visit))


@pages.page("/source/arrivals")
async def _poll(visit: Visit) -> web.Response:
    async def draw() -> web.Response:
        return visit.render("source/arrivals.html", **await _arrivals(visit))

    return await _polls.answer((visit.role, visit.request.query_string), draw)


@pages.page("/event")
async def _event(visit: Visit) -> web.Response:
    event = await visit.api("GET /v2/events/{offset}", offset=visit.get("offset"))
    return visit.render("source/event.html", event=event)
