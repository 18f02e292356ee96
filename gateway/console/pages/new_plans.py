"""The four ways to make a plan: from a file, from traffic, from a template, from the catalog."""

from dataclasses import dataclass
from typing import Any

from aiohttp import web

from gateway.console.rendering import url
from gateway.console.visit import Pages, Visit
from gateway.errors import Invalid, missing

pages = Pages()

_PLANS, _IMPORT = "POST /v2/catalog/tracking-plans", "POST /v2/catalog/imports"
_WAYS = ("file", "traffic", "template", "catalog")
_OFFERED = 60  # events to tick; a search finds the rest
_DRAFT = "import"


@dataclass(frozen=True)
class _Upload:
    report: Any
    query: dict[str, str]
    held: bytes | None = None  # the file, while it waits to replace a plan's rules
    replaces: int | None = None


async def _sources(visit: Visit) -> list[Any]:
    return list((await visit.api("GET /v2/sources", query={"pageSize": 1000})).data)


def _naming(visit: Visit) -> dict[str, str]:
    if not visit.text("name").strip():
        raise Invalid("a plan needs a name")
    return {key: visit.text(key).strip() for key in ("name", "description")}


def _picker(visit: Visit, total: int, found: dict[str, tuple[str, str]]) -> dict[str, Any]:
    """`found` has each value's label and detail. What is ticked stays through later searches."""
    ticked = {value: (visit.text(f"label:{value}") or value, "") for value in visit.texts("event")}
    return {"choices": ticked | found, "unlisted": max(0, total - _OFFERED)}


@pages.page("/plans/new", "editor")
async def _new(visit: Visit) -> web.Response:
    if (way := visit.get("from", "file")) not in _WAYS:
        raise missing("way to make a plan from", way, _WAYS)
    values: dict[str, Any] = {}
    query = {"search": visit.text("search"), "pageSize": _OFFERED}
    if way == "template":
        values = {"templates": await visit.api("GET /v2/catalog/templates")}
    elif way == "catalog":
        found = await visit.api("GET /v2/catalog/events", query=query)
        choices = {event.id: (event.name or event.event_type, "") for event in found.data}
        values = _picker(visit, found.total, choices)
    elif way == "traffic":
        names = [source.name for source in await _sources(visit)]
        source, period = visit.get("source") or next(iter(names), ""), visit.get("period") or "7d"
        query["period"] = period
        found = await visit.api("GET /v2/sources/{name}/events", query=query, name=source)
        choices = {
            event.name or event.type: (event.name or event.type, f"{event.total:,}")
            for event in found.data
            if event.type != "alias"
        }
        values = {"sources": names, "source": source, "period": period}
        values |= _picker(visit, found.total, choices)
    return visit.render("plans/new.html", way=way, **values)


@pages.action("/plans/new/template", "/plans/new")
async def _from_template(visit: Visit) -> web.Response:
    plan = await visit.api(_PLANS, body=_naming(visit) | {"template": visit.text("template")})
    return _made(visit, plan)


@pages.action("/plans/new/catalog", "/plans/new")
async def _from_catalog(visit: Visit) -> web.Response:
    if "find" in visit.form:
        return await _new(visit)
    events = [{"id": id_, "additionalProperties": True} for id_ in visit.texts("event")]
    return _made(visit, await visit.api(_PLANS, body={**_naming(visit), "events": events}))


def _made(visit: Visit, plan: Any) -> web.Response:
    notice = "The plan was created. Link it to a source when it is ready."
    return visit.redirect(url("/plan", plan=plan.id), notice)


@pages.action("/plans/new/traffic", "/plans/new")
async def _from_traffic(visit: Visit) -> web.Response:
    if "find" in visit.form:
        return await _new(visit)
    scope = {key: visit.text(key) for key in ("source", "since")} | {"events": visit.texts("event")}
    job = await visit.api("POST /v2/catalog/inferences", body={**_naming(visit), **scope})
    return visit.redirect(url("/job", id=job.id))


@pages.action("/plans/new/file", "/plans/new")
async def _from_file(visit: Visit) -> web.Response:
    """A file that has the name of an existing plan replaces its rules only once that is agreed."""
    if not isinstance(file := visit.form.get("file"), web.FileField):
        raise Invalid("choose a file to upload")
    with file.file:
        content = file.file.read()
    query = {key: visit.text(key).strip() for key in ("name", "sheet")}
    query["filename"] = file.filename
    report = await visit.api(_IMPORT, query={**query, "dryRun": True}, body=content)
    if report.result == "updated":
        plan = await visit.api("GET /v2/catalog/tracking-plans/{plan}", plan=report.plan.id)
        upload = _Upload(report, query, content, plan.version)
    else:
        upload = _Upload(await visit.api(_IMPORT, query=query, body=content), query)
    return _reported(visit, upload)


def _reported(visit: Visit, upload: _Upload) -> web.Response:
    visit.session.drafts[_DRAFT] = upload
    return visit.redirect(url("/plans/import", plan=upload.report.plan.id))


def _upload(visit: Visit) -> _Upload | None:
    upload: _Upload | None = visit.session.drafts.get(_DRAFT)
    return upload if upload and upload.report.plan.id == visit.get("plan") else None


@pages.page("/plans/import", "editor")
async def _report(visit: Visit) -> web.Response:
    if (upload := _upload(visit)) is None:
        return visit.redirect("/plans/new", "That upload is no longer kept.")
    return visit.render(
        "plans/import.html", upload=upload, report=upload.report, sources=await _sources(visit)
    )


@pages.action("/plans/import/publish", "/plans/import")
async def _publish(visit: Visit) -> web.Response:
    if (upload := _upload(visit)) is None or upload.held is None:
        return await _report(visit)
    report = await visit.api(_IMPORT, upload.query, upload.held, upload.replaces)
    return _reported(visit, _Upload(report, upload.query))
