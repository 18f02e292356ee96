"""Reviews a draft, tries it on stored traffic, and publishes or discards it."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web
from msgspec.structs import replace

from gateway.catalog import plans
from gateway.console.drafts import Desk
from gateway.console.rendering import url
from gateway.console.visit import Pages, Visit
from gateway.errors import Conflict, Invalid, Missing, Stale
from gateway.events.record import EventKey
from gateway.plans.diff import Change, diff_plans
from gateway.quality.scans import NewBacktest

pages = Pages()

_MAX_SUMMARY = 200


@pages.page("/plan/publish", "editor")
async def _review(visit: Visit) -> web.Response:
    desk = await Desk.open(visit, as_shown=False)
    draft, job = desk.draft, None
    if draft.backtest and draft.backtest[1] == desk.plan.version:
        with suppress(Missing):  # old jobs are forgotten
            job = await visit.api("GET /v2/jobs/{id}", query={"wait": 0.1}, id=draft.backtest[0])
    return visit.render(
        "editor/publish.html",
        desk=desk,
        plan=desk.view,
        changes=await asyncio.to_thread(diff_plans, desk.plan, draft.over(desk.plan)),
        conflicts={
            key: await asyncio.to_thread(_theirs, desk, key)
            for key in draft.conflicts(desk.published)
        },
        job=job,
        result=job and job.result and msgspec.json.decode(job.result),
    )


def _theirs(desk: Desk, key: EventKey) -> list[Change]:
    """What somebody else did to an event since the draft took it."""
    sides = desk.draft.originals.get(key, ()), desk.published.get(key, ())
    return diff_plans(*(replace(desk.plan, rules=rules) for rules in sides))


@pages.action("/plan/publish/backtest", "/plan/publish")
async def _backtest(visit: Visit) -> web.Response:
    desk = await Desk.open(visit, as_shown=False)
    if (source := visit.text("source")) not in desk.view.sources:
        raise Invalid("choose a source that is linked to this plan")
    tried = desk.draft.over(desk.plan)
    job = await visit.services.scans.backtest(visit.actor, NewBacktest(source=source), draft=tried)
    desk.draft.backtest = job.id, desk.plan.version
    return visit.redirect(url("/plan/publish", plan=desk.view.id))


@pages.action("/plan/publish/resolve", "/plan/publish")
async def _resolve(visit: Visit) -> web.Response:
    """Keeps the draft's side of one event, or drops it."""
    desk, key = await Desk.open(visit), (visit.get("type"), visit.get("event"))
    if visit.text("keep") == "mine" and key in desk.draft.changed:
        desk.draft.originals[key] = desk.published.get(key, ())
    else:
        desk.draft.drop(key)
    return visit.redirect(url("/plan/publish", plan=desk.view.id))


@pages.action("/plan/publish/confirm", "/plan/publish")
async def _publish(visit: Visit) -> web.Response:
    desk = await Desk.open(visit, as_shown=False)
    if not desk.draft.changed:
        raise Conflict("there is nothing to publish")
    if visit.text("version") != str(desk.plan.version) or desk.draft.conflicts(desk.published):
        raise Stale(
            f"version {desk.plan.version} was published meanwhile, so nothing has been changed;"
            " your draft is kept, and shown here against that version"
        )
    summary = visit.text("summary").strip()[:_MAX_SUMMARY] or "edited in the console"
    async with (catalog := visit.services.catalog).edit(visit.actor) as edit:
        head = plans.to_edit(catalog, desk.view.id, desk.plan.version)
        new = await plans.change_rules(edit, head, desk.draft.over(desk.plan).rules, summary)
    desk.discard()
    notice = "The plan says this already." if new is head else f"Published version {new.version}."
    return visit.redirect(url("/plan", plan=head.id), notice)


@pages.action("/plan/publish/discard", "/plan/publish")
async def _discard(visit: Visit) -> web.Response:
    (desk := await Desk.open(visit, as_shown=False)).discard()
    return visit.redirect(url("/plan", plan=desk.view.id), "Discarded your draft.")
