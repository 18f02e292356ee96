"""Changing how a source is checked: its link, its settings, and its plan from its violations."""

from collections import defaultdict
from typing import Any

import msgspec
from aiohttp import web

from gateway.catalog import links
from gateway.console import policies
from gateway.console.rendering import url
from gateway.console.source_frame import ask, expected, given, show
from gateway.console.visit import Pages, Visit
from gateway.errors import Invalid, Missing
from gateway.quality import metrics
from gateway.validation.settings import Settings
from gateway.validation.violations import UNPLANNED_EVENT, UNPLANNED_PROPERTY

pages = Pages()

_UNPLANNED = (UNPLANNED_EVENT, UNPLANNED_PROPERTY)
_MOST_AT_ONCE = 1000  # violations in one form


def _revision(visit: Visit) -> int:
    return links.state_of(visit.services.catalog, visit.get("source")).revision


def _go(visit: Visit, path: str, notice: str = "", **query: str) -> web.Response:
    return visit.redirect(url(path, source=visit.get("source"), **query), notice)


@pages.page("/source/plan")
async def _links(visit: Visit) -> web.Response:
    revision, source = _revision(visit), await ask(visit, "GET")
    plans = (await visit.api("GET /v2/catalog/tracking-plans")).tracking_plans
    return visit.render(
        "source/plan.html",
        source=source,
        revision=revision,
        mode=policies.mode_of(source.policies),
        names={plan.id: plan.name for plan in plans},
        others=[(plan.id, plan.name) for plan in plans if plan.id != source.plan_id],
        links=await ask(visit, "GET /links", query=given(visit, "page")),
    )


@pages.action("/source/link", "/source/plan")
async def _link(visit: Visit) -> web.Response:
    body = {"plan": visit.text("plan")}
    if visit.text("backtest"):
        job = await visit.api("POST /v2/backtests", body=body | given(visit, "source"))
        return visit.redirect(url("/job", id=job.id))
    source = await ask(visit, "PUT /plan", body=body, expected=expected(visit))
    return _go(visit, "/source/plan", f'Linked "{source.plan_name}".')


@pages.action("/source/unlink", "/source/plan")
async def _unlink(visit: Visit) -> web.Response:
    await ask(visit, "DELETE /plan", expected=expected(visit))
    return _go(visit, "/source/plan", "Unlinked. New events are not validated.")


@pages.page("/source/settings")
async def _settings(visit: Visit) -> web.Response:
    revision, source = _revision(visit), await ask(visit, "GET")
    return visit.render(
        "source/settings.html",
        source=source,
        revision=revision,
        mode=policies.mode_of(source.policies),
        keys_of=policies.keys_of,
    )


@pages.action("/source/settings/save", "/source/settings")
async def _choose_settings(visit: Visit) -> web.Response:
    return await _propose(visit, policies.chosen_settings(visit.text))


@pages.action("/source/settings/mode", "/source/settings")
async def _choose_mode(visit: Visit) -> web.Response:
    if (draft := policies.MODES.get(visit.text("mode"))) is None:
        raise Invalid("the mode is free or strict")
    return await _propose(visit, draft)


async def _propose(visit: Visit, draft: Settings) -> web.Response:
    source = await ask(visit, "GET")
    if not policies.differences(source.policies, draft):
        return _go(visit, "/source/settings", "Nothing was changed.")
    if source.plan_id and policies.tightens(source.policies, draft):
        return await _try(visit, draft)
    return await _save(visit, draft)


async def _try(visit: Visit, draft: Settings, notice: str = "") -> web.Response:
    body = {"source": visit.get("source"), "settings": msgspec.to_builtins(draft)}
    job = await visit.api("POST /v2/backtests", body=body)
    return _go(visit, "/source/settings/review", notice, job=job.id)


async def _save(visit: Visit, draft: Settings) -> web.Response:
    await ask(visit, "PUT /settings", body=msgspec.to_builtins(draft), expected=expected(visit))
    return _go(visit, "/source/settings", "Saved. The settings apply to new events.")


async def _tried(visit: Visit) -> tuple[Any, Settings]:
    """The backtest that this page is about. It holds the draft, so what is saved was tried."""
    job = await visit.api("GET /v2/jobs/{id}", query={"wait": 0.1}, id=visit.get("job"))
    draft = job.conditions.get("settings")
    if draft is None or job.conditions.get("source") != visit.get("source"):
        raise Missing("that job is not a backtest of this source's settings")
    return job, msgspec.convert(draft, Settings)


@pages.page("/source/settings/review", "editor")
async def _review(visit: Visit) -> web.Response:
    job, draft = await _tried(visit)
    revision, source = _revision(visit), await ask(visit, "GET")
    result, differences = job.result and msgspec.json.decode(job.result), defaultdict(list)
    for kind, key, old, new in policies.differences(source.policies, draft):
        differences[key, old, new].append(kind)
    unplanned = dict.fromkeys(
        cause["property"] or event["name"]
        for event in (result["events"] if result else ())
        if event["newly"]["dropped"] or event["newly"]["trimmed"]
        for cause in event["causes"]
        if cause["type"] in _UNPLANNED
    )
    return visit.render(
        "source/review.html",
        source=source,
        revision=revision,
        job=job,
        result=result,
        differences=differences,
        unplanned=list(unplanned),
    )


@pages.action("/source/settings/confirm", "/source/settings/review")
async def _confirm(visit: Visit) -> web.Response:
    return await _save(visit, (await _tried(visit))[1])


@pages.page("/source/mend", "editor")
async def _proposals(visit: Visit) -> web.Response:
    ids = visit.request.query.getall("id", [])
    if visit.get("unplanned"):
        within = metrics.window("30d", visit.services.catalog.clock(), None, None)
        ranks = await metrics.ranks(visit.services.scans.auditor, [visit.get("source")], within)
        ids = [metrics.kind_id(rank) for rank in ranks if rank.type in _UNPLANNED][:_MOST_AT_ONCE]
    body = {"violations": ids, "force": bool(visit.get("force"))}
    return await show(visit, "mend", mend=ids and await ask(visit, "POST /mend", body=body))


@pages.action("/source/mend/publish", "/source/mend")
async def _publish(visit: Visit) -> web.Response:
    if not (ids := visit.texts("id")):  # to the API, none means all
        raise Invalid("choose at least one violation")
    draft = (await _tried(visit))[1] if visit.get("job") else None
    body = {"violations": ids, "force": bool(visit.get("force")), "apply": True}
    mend = await ask(visit, "POST /mend", body=body, expected=expected(visit))
    notice = f"Published version {mend.version}." if mend.applied else "Nothing had to change."
    if draft is not None:
        return await _try(visit, draft, notice)
    return _go(visit, "/source/mended", notice)


@pages.page("/source/mended")
async def _mended(visit: Visit) -> web.Response:
    return await show(visit, "mended")
