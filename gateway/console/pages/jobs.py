"""Any job: its progress, and then its result, from templates/results/KIND.html."""

import msgspec
from aiohttp import web

from gateway.console.report_view import report_view
from gateway.console.visit import Pages, Visit

pages = Pages()


@pages.page("/job")
async def _job(visit: Visit) -> web.Response:
    job = await visit.api("GET /v2/jobs/{id}", query={"wait": 0.1}, id=visit.get("id"))
    if job.result and job.kind == "acceptance":
        return visit.render("job.html", job=job, result=report_view(job.result, visit))
    return visit.render("job.html", job=job, result=job.result and msgspec.json.decode(job.result))


@pages.action("/job/cancel", "/job")
async def _cancel(visit: Visit) -> web.Response:
    await visit.api("POST /v2/jobs/{id}/cancel", id=visit.get("id"))
    return visit.redirect(visit.here("/job"))
