"""Setting up an acceptance run, and past reports. The job's page shows a report."""

from aiohttp import web

from gateway.console.entered import lines, share, whole
from gateway.console.rendering import url
from gateway.console.visit import Pages, Visit

pages = Pages()


@pages.page("/acceptance")
async def _reports(visit: Visit) -> web.Response:
    query = {"kind": "acceptance", "page": visit.get("page"), "pageSize": 20}
    sources = (await visit.api("GET /v2/sources", query={"pageSize": 1000})).data
    linked = next((source.name for source in sources if source.plan_id), "")
    given = {"source": visit.get("source") or linked, "since": "24h"}
    if (like := visit.services.scans.jobs.all.get(visit.get("like"))) and like.kind == "acceptance":
        given = like.conditions
    return visit.render(
        "acceptance/reports.html",
        jobs=await visit.api("GET /v2/jobs", query=query),
        sources=sources,
        plans=sorted(head.name for head in visit.services.catalog.plans),
        given=given,
    )


@pages.action("/acceptance/run", "/acceptance")
async def _run(visit: Visit) -> web.Response:
    body = {
        "source": visit.text("of"),
        "subject": visit.text("subject") or "events",
        "since": visit.text("since").strip(),
        "until": visit.text("until").strip(),
        "events": lines(visit.text("events")),
        "filters": lines(visit.text("filters")),
        "plan": visit.text("plan") or None,
        "version": whole("the version", visit.text("version")),
        "nullThreshold": share("the highest null rate", visit.text("threshold")),
        "emptyIsNull": bool(visit.text("empty_is_null")),
        "requiredOnly": bool(visit.text("required_only")),
    }
    job = await visit.api("POST /v2/acceptance", body=body)
    return visit.redirect(url("/job", id=job.id))


@pages.page("/acceptance/export")
async def _export(visit: Visit) -> web.Response:
    query = {"format": visit.get("format")}
    return visit.download(await visit.api("GET /v2/jobs/{id}/export", query, id=visit.get("id")))
