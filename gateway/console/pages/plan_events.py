"""A plan's Events tab: by event, by tag and by property."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

from aiohttp import web

from gateway.admin.api import Page, Searching, page
from gateway.console.drafts import Desk
from gateway.console.plan_usage import Reports, events_by_property, paths_of
from gateway.console.visit import Pages, Visit, read_query
from gateway.events.record import EventKey
from gateway.fields.paths import format_path
from gateway.validation.model import Rule

pages = Pages()


def asked(visit: Visit, page_size: int = 50) -> Searching:
    given = {key: text for key in ("page", "search", "tag") if (text := visit.get(key))}
    return read_query({**given, "pageSize": page_size}, Searching)


@pages.page("/plan")
async def _events(visit: Visit) -> web.Response:
    desk = await Desk.open(visit)
    reports = await Reports.of(visit.services.scans.auditor, desk.view.sources)
    view = visit.get("view") if visit.get("view") in _VIEWS else "event"
    rows = await _VIEWS[view](visit, desk, reports)
    return visit.render("editor/events.html", desk=desk, plan=desk.view, view=view, rows=rows)


async def _by_event(visit: Visit, desk: Desk, reports: Reports) -> Page[Any]:
    query, status, rules = asked(visit), visit.get("status"), desk.rules()
    if wanted := visit.get("property"):
        uses = await events_by_property(desk.view.id, rules)
        keys = next((own for path, own in uses.items() if format_path(path) == wanted), [])
        rules = [desk.rule(key) for key in keys]
    if status:
        rules = [r for r in rules if ((r.type, r.name) in reports.seen) == (status == "reported")]
    rules = [r for r in rules if query.finds(r) or (not query.tag and query.search == r.type)]
    rules.sort(key=lambda rule: (rule.name.casefold(), rule.type))
    shown: list[Rule] = page(rules, query).data
    sent = await reports.paths((rule.type, rule.name) for rule in shown)

    def row(rule: Rule) -> dict[str, Any]:
        key, paths = (rule.type, rule.name), paths_of(rule)
        reported = sum(key in sent[path] for path in paths)
        return {"rule": rule, "last": reports.last(key), "total": len(paths), "reported": reported}

    return page(rules, query, row)


async def _by_tag(visit: Visit, desk: Desk, reports: Reports) -> Page[Any]:
    query, tagged = asked(visit), defaultdict[str, list[EventKey]](list)
    for rule in desk.rules():
        for tag in rule.tags:
            tagged[tag].append((rule.type, rule.name))
    tags = sorted((t for t in tagged if query.search.casefold() in t.casefold()), key=str.casefold)
    return page(tags, query, lambda tag: _group(tag, tagged[tag], reports.seen))


async def _by_property(visit: Visit, desk: Desk, reports: Reports) -> Page[Any]:
    query, uses = asked(visit), await events_by_property(desk.view.id, desk.rules())
    paths = {format_path(path): path for path in uses}
    names = sorted((n for n in paths if query.search.casefold() in n.casefold()), key=str.casefold)
    shown: list[str] = page(names, query).data
    sent = await reports.paths({key for name in shown for key in uses[paths[name]]})
    return page(names, query, lambda name: _group(name, uses[paths[name]], sent[paths[name]]))


def _group(name: str, events: list[EventKey], reported: Container[EventKey]) -> dict[str, Any]:
    return {"name": name, "events": events, "reported": sum(key in reported for key in events)}


_VIEWS = {"event": _by_event, "tag": _by_tag, "property": _by_property}
