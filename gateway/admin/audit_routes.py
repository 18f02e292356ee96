"""Routes that show what a source sends and what breaks, and that mend its plan from that."""

from typing import Any

from gateway.admin.api import Api, Call, Page, Paging, page, widened
from gateway.catalog import links, model
from gateway.events.record import EventKey
from gateway.quality import audit, live, metrics, payloads
from gateway.quality.audit import AuditedEvent
from gateway.quality.metrics import EventMetrics, Totals, Violation
from gateway.quality.profiler import Expected
from gateway.quality.scans import Mend, NewMend
from gateway.quality.scope import Version
from gateway.quality.wording import display_name
from gateway.store.audit import Window

api = Api()

_ONE = "/v2/sources/{name}"


class Within(model.Shape, frozen=True, kw_only=True):
    period: metrics.Period = "1d"
    plan: str = ""  # its id or its name
    version: Version | None = None


class _Events(Paging, frozen=True, kw_only=True):
    event: str = ""  # a name, or another type than track
    search: str = ""

    def finds(self, event: EventKey) -> bool:
        if not (self.event or self.search):
            return True
        name = display_name(event) or event[0]
        return self.event in ("", name) and self.search.casefold() in name.casefold()


class Listed(_Events, frozen=True, kw_only=True):
    period: metrics.Period = "1d"
    plan: str = ""
    version: Version | None = None


class Auditing(_Events, frozen=True, kw_only=True):
    status: audit.Status | None = None


def _source(call: Call) -> str:
    return links.state_of(call.catalog, call.path["name"]).id


def _window(call: Call) -> Window:
    given, catalog = call.query, call.catalog
    plans = {given.plan} if given.plan else set()
    if head := catalog.plans.rows.get(given.plan) or catalog.plans.by_key.get(
        given.plan.casefold()
    ):
        plans |= {version.stamp for version in catalog.versions_of(head)}
    return metrics.window(given.period, call.now, plans, given.version)


@api.route("GET /v2/metrics", "viewer", "Counts of all sources", Totals, query=Within, locks=False)
async def _all_totals(call: Call) -> Totals:
    sources = list(call.catalog.source_names)
    return await metrics.totals(call.services.scans.auditor, sources, _window(call), call.now)


@api.route(f"GET {_ONE}/metrics", "viewer", "A source's counts", Totals, query=Within, locks=False)
async def _totals(call: Call) -> Totals:
    auditor = call.services.scans.auditor
    return await metrics.totals(auditor, [_source(call)], _window(call), call.now)


@api.route(
    f"GET {_ONE}/events", "viewer", "Counts by event", Page[EventMetrics], query=Listed, locks=False
)
async def _events(call: Call) -> Page[EventMetrics]:
    rows = await metrics.by_event(call.services.scans.auditor, _source(call), _window(call))
    return page(
        [r for r in rows if call.query.finds((r.type, r.name))], call.query, metrics.event_view
    )


@api.route(
    f"GET {_ONE}/violations",
    "viewer",
    "Kinds of violation, commonest first",
    Page[Violation],
    query=Listed,
    locks=False,
)
async def _violations(call: Call) -> Page[Violation]:
    auditor, within = call.services.scans.auditor, _window(call)
    ranks = await metrics.ranks(auditor, [_source(call)], within)
    shown: Page[Any] = page(
        [rank for rank in ranks if call.query.finds((rank.event_type, rank.event))], call.query
    )
    kinds = await metrics.counted(auditor, shown.data, within)
    return widened(Page, shown, data=await metrics.described(auditor, kinds, within))


@api.route(
    f"GET {_ONE}/violations/{{id}}",
    "viewer",
    "One kind of violation, with sample payloads",
    Violation,
    query=Within,
    locks=False,
)
async def _violation(call: Call) -> Violation:
    scans, within = call.services.scans, _window(call)
    kinds = await metrics.by_kind(scans.auditor, _source(call), within, [call.path["id"]])
    (found,) = await metrics.described(scans.auditor, kinds, within)
    samples = await payloads.samples(scans.store, found.sample_offsets, call.masks)
    return widened(Violation, found, samples=samples)


@api.route(
    f"GET {_ONE}/audit",
    "viewer",
    "The events and properties that it sends, set against its plan",
    Page[AuditedEvent],
    query=Auditing,
    locks=False,
)
async def _audit(call: Call) -> Page[AuditedEvent]:
    auditor, validator = call.services.scans.auditor, call.catalog.in_force.get(_source(call))
    expected = Expected(validator.plan if validator else None)
    seen = await audit.seen_events(auditor, _source(call))
    events = [
        event
        for event in sorted(expected.versions.keys() | seen.keys(), key=lambda event: event[::-1])
        if call.query.finds(event)
        and call.query.status in (None, audit.status_of(event, expected, event in seen))
    ]
    shown: Page[Any] = page(events, call.query)
    return widened(Page, shown, data=await audit.audited(auditor, shown.data, seen, expected))


@api.route(
    f"GET {_ONE}/live",
    "viewer",
    "Its newest events, with their verdicts",
    list[payloads.StoredEvent],
    query=live.Watching,
    locks=False,
)
async def _live(call: Call) -> list[payloads.StoredEvent]:
    db, routes, source = call.services.shelf.db, call.services.scans.store.routes, _source(call)
    return await live.arrivals(db, routes, source, call.query, call.masks.get(source))


@api.route(
    f"POST {_ONE}/mend", "editor", "Turn violations into a change to its plan", Mend, body=NewMend
)
async def _mend(call: Call) -> Mend:
    mend = await call.services.scans.mend(call.actor, _source(call), call.body, call.expected)
    call.revision = mend.version
    return mend
