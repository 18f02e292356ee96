"""Routes that start scans, and that follow, cancel and export any job."""

from typing import Annotated

import msgspec
from msgspec import Meta

from gateway.admin.api import XLSX, Api, Call, File, Page, Paging, attachment, page
from gateway.catalog import model
from gateway.errors import Forbidden
from gateway.names import JobKind
from gateway.quality.acceptance import NewAcceptance
from gateway.quality.jobs import Job
from gateway.quality.report_files import Format
from gateway.quality.scans import NewBacktest, NewInference

api = Api()


class OfKind(Paging, frozen=True, kw_only=True):
    kind: JobKind | None = None
    source: str = ""


class Waiting(model.Shape, frozen=True, kw_only=True):
    wait: Annotated[float, Meta(ge=0, le=25)] = 0  # seconds, for the job to end


class AsFile(model.Shape, frozen=True, kw_only=True):
    format: Format = "xlsx"


@api.route("POST /v2/acceptance", "editor", "Start an acceptance report", Job, body=NewAcceptance)
async def _accept(call: Call) -> Job:
    return await call.services.scans.accept(call.actor, call.body)


@api.route("POST /v2/backtests", "editor", "Start a backtest", Job, body=NewBacktest)
async def _backtest(call: Call) -> Job:
    return await call.services.scans.backtest(call.actor, call.body)


@api.route(
    "POST /v2/catalog/inferences",
    "editor",
    "Start making a plan from traffic",
    Job,
    body=NewInference,
)
async def _infer(call: Call) -> Job:
    return await call.services.scans.infer(call.actor, call.body)


@api.route("GET /v2/jobs", "viewer", "Jobs, newest first", Page[Job], query=OfKind, locks=False)
async def _jobs(call: Call) -> Page[Job]:
    jobs = [
        job
        for job in reversed(call.services.scans.jobs.all.values())
        if call.query.kind in (None, job.kind)
        and call.query.source in ("", job.conditions.get("source"))
    ]
    return page(jobs, call.query)


@api.route("GET /v2/jobs/{id}", "viewer", "A job, with its result", Job, query=Waiting, locks=False)
async def _job(call: Call) -> Job:
    jobs = call.services.scans.jobs
    text = await jobs.result(job := await jobs.wait(call.path["id"], call.query.wait))
    return msgspec.structs.replace(job, result=text and msgspec.Raw(text))


@api.route("POST /v2/jobs/{id}/cancel", "editor", "Cancel a job", Job)
async def _cancel(call: Call) -> Job:
    jobs = call.services.scans.jobs
    if call.role != "admin" and jobs.find(call.path["id"]).kind in ("resend", "discard", "erasure"):
        raise Forbidden("only an admin can cancel this kind of job")
    return await jobs.cancel(call.path["id"])


@api.route(
    "GET /v2/jobs/{id}/export",
    "viewer",
    "An acceptance report as a file",
    File,
    query=AsFile,
    locks=False,
)
async def _export(call: Call) -> File:
    scans, is_workbook = call.services.scans, call.query.format == "xlsx"
    body = await scans.report_file(job := scans.jobs.find(call.path["id"]), call.query.format)
    name = f"acceptance-{job.id}.{'xlsx' if is_workbook else 'xml'}"
    return File(body, XLSX if is_workbook else "application/xml", attachment(name))
