"""The front page: what became of the events or, before there are any, how to send one."""

from typing import Any

from aiohttp import web

from gateway.admin.audit_routes import Within
from gateway.console.flow import MOST_DESTINATIONS, flow_of
from gateway.console.snippets import PLATFORMS, snippets
from gateway.console.visit import Pages, Visit, read_query
from gateway.errors import missing
from gateway.quality import metrics

pages = Pages()

_TOP = 6


@pages.page("/")
async def _overview(visit: Visit) -> web.Response:
    ledger = await visit.api("GET /v2/ledger")
    if not ledger["received"]:
        return _instructions(visit, ledger)
    period = read_query({"period": visit.get("period") or "1d"}, Within).period
    return visit.render(
        "overview/overview.html",
        ledger=ledger,
        flow=flow_of(ledger),
        most_destinations=MOST_DESTINATIONS,
        period=period,
        totals=await visit.api("GET /v2/metrics", query={"period": period}),
        alerts=await visit.api("GET /v2/alerts"),
        problems=await _top_problems(visit, period),
    )


async def _top_problems(visit: Visit, period: metrics.Period) -> list[metrics.Violation]:
    auditor, catalog = visit.services.scans.auditor, visit.services.catalog
    within = metrics.window(period, catalog.clock(), None, None)
    ranks = await metrics.ranks(auditor, list(catalog.source_names), within, _TOP)
    return await metrics.described(auditor, await metrics.counted(auditor, ranks, within), within)


@pages.page("/connect")
async def _connect(visit: Visit) -> web.Response:
    return _instructions(visit, await visit.api("GET /v2/ledger"))


def _instructions(visit: Visit, ledger: dict[str, Any]) -> web.Response:
    config = visit.services.reporter.setup.config
    source = visit.get("source") or next(iter(config.sources), "")
    if source and source not in config.sources:
        raise missing("source", source, config.sources)
    platform = visit.get("sdk") if visit.get("sdk") in PLATFORMS else "browser"
    address = (config.public_url or config.listen.local_url).rstrip("/")
    # A viewer may not write, and the key would let them.
    key = config.sources[source].write_key if source and visit.can("editor") else "WRITE_KEY"
    return visit.render(
        "overview/connect.html",
        ledger=ledger,
        sources=config.sources,
        source=source,
        platforms=PLATFORMS,
        platform=platform,
        address=address,
        is_public=bool(config.public_url),
        key=key,
        snippets=snippets(platform, address, key),
    )


@pages.action("/destination/pause", "/", "admin")
async def _pause(visit: Visit) -> web.Response:
    await visit.api("POST /v2/destinations/{name}/pause", name=(name := visit.text("name")))
    return visit.redirect(visit.here("/"), f'Paused "{name}". Its events wait until you resume it.')


@pages.action("/destination/resume", "/", "admin")
async def _resume(visit: Visit) -> web.Response:
    await visit.api("POST /v2/destinations/{name}/resume", name=(name := visit.text("name")))
    return visit.redirect(visit.here("/"), f'Resumed "{name}".')
