"""The list of plans, and all of a plan but its events: sources, versions, settings and files."""

from typing import Any
from urllib.parse import unquote

from aiohttp import web

from gateway.console.rendering import url
from gateway.console.visit import Pages, Visit
from gateway.errors import Stale

pages = Pages()


async def _api(visit: Visit, method: str, below: str = "", **more: Any) -> Any:
    call = f"{method} /v2/catalog/tracking-plans/{{plan}}{below}"
    return await visit.api(call, plan=visit.get("plan"), **more)


async def _render(visit: Visit, name: str, **values: Any) -> web.Response:
    return visit.render(f"plans/{name}.html", plan=await _api(visit, "GET"), **values)


async def _as_shown(visit: Visit) -> int:
    """The version in force, if that is the one that the form was shown with."""
    plan = await _api(visit, "GET")
    if visit.text("shown") != str(plan.version):
        raise Stale(
            f"nothing was changed, because version {plan.version} was published by"
            f" {plan.updated_by} after you opened this page. Check it, then try again."
        )
    return int(plan.version)


@pages.page("/plans")
async def _list(visit: Visit) -> web.Response:
    plans = (await visit.api("GET /v2/catalog/tracking-plans")).tracking_plans
    return visit.render("plans/list.html", plans=plans)


@pages.page("/plan/sources")
async def _sources(visit: Visit) -> web.Response:
    sources = await visit.api("GET /v2/sources", query={"page": visit.get("page")})
    return await _render(visit, "sources", sources=sources)


@pages.action("/plan/link", "/plan/sources")
async def _link(visit: Visit) -> web.Response:
    source, body = visit.text("source"), {"plan": visit.get("plan")}
    await visit.api("PUT /v2/sources/{name}/plan", body=body, name=source)
    notice = f'Linked. Events from "{source}" are now checked against this plan.'
    return visit.redirect(visit.here("/plan/sources"), notice)


@pages.action("/plan/unlink", "/plan/sources")
async def _unlink(visit: Visit) -> web.Response:
    source = visit.text("source")
    if source not in (await _api(visit, "GET")).sources:
        raise Stale(f'"{source}" is no longer linked to this plan')
    await visit.api("DELETE /v2/sources/{name}/plan", name=source)
    notice = f'Unlinked. Events from "{source}" are no longer checked.'
    return visit.redirect(visit.here("/plan/sources"), notice)


@pages.action("/plan/sources/backtest", "/plan/sources")
async def _backtest(visit: Visit) -> web.Response:
    body = {"source": visit.text("source"), "plan": visit.get("plan")}
    job = await visit.api("POST /v2/backtests", body=body)
    return visit.redirect(url("/job", id=job.id))


@pages.page("/plan/versions")
async def _versions(visit: Visit) -> web.Response:
    versions = await _api(visit, "GET", "/versions", query={"page": visit.get("page")})
    return await _render(visit, "versions", versions=versions)


@pages.page("/plan/diff")
async def _diff(visit: Visit) -> web.Response:
    diff = await _api(visit, "GET", "/diff", query={key: visit.get(key) for key in ("from", "to")})
    return await _render(visit, "diff", diff=diff, versions=await _api(visit, "GET", "/versions"))


@pages.action("/plan/rollback", "/plan/diff")
async def _roll_back(visit: Visit) -> web.Response:
    shown = await _as_shown(visit)
    earlier = (await _api(visit, "GET", "/diff", query={"to": visit.get("to")})).to
    plan = await _api(visit, "POST", "/rollback", body={"version": earlier}, expected=shown)
    notice = f"Version {plan.version} is in force, with the rules of version {earlier}."
    return visit.redirect(url("/plan/versions", plan=plan.id), notice)


@pages.page("/plan/activity")
async def _activity(visit: Visit) -> web.Response:
    activity = await _api(visit, "GET", "/activity", query={"page": visit.get("page")})
    return await _render(visit, "activity", activity=activity)


@pages.page("/plan/settings", "editor")
async def _settings(visit: Visit) -> web.Response:
    return await _render(visit, "settings")


@pages.action("/plan/rename", "/plan/settings")
async def _rename(visit: Visit) -> web.Response:
    body = {key: visit.text(key).strip() for key in ("name", "description")}
    body["name"] = body["name"] or " "  # refused in plainer words than an empty one is
    plan = await _api(visit, "PUT", body=body, expected=await _as_shown(visit))
    return visit.redirect(url("/plan/settings", plan=plan.id), "Saved.")


@pages.action("/plan/empty", "/plan/settings")
async def _empty(visit: Visit) -> web.Response:
    shown = await _as_shown(visit)
    plan = await _api(visit, "DELETE", "/events", expected=shown)
    notice = f"Emptied. To undo that, roll back to version {shown}."
    return visit.redirect(url("/plan/versions", plan=plan.id), notice)


@pages.action("/plan/delete", "/plan/settings")
async def _delete(visit: Visit) -> web.Response:
    await _api(visit, "DELETE", expected=await _as_shown(visit))
    return visit.redirect("/plans", "The plan was deleted.")


@pages.page("/plan/download")
async def _download(visit: Visit) -> web.Response:
    notes = ""
    if form := visit.get("format") or visit.get("check"):
        query = {"format": form, "version": visit.get("version")}
        file = await _api(visit, "GET", "/export", query=query)
        if visit.get("format"):
            return visit.download(file)
        notes = unquote(file.headers["Gateway-Notes"])
    return await _render(visit, "download", notes=notes)
