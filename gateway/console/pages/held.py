"""What was set aside: the quarantine, and dead letters."""

from typing import Any

from aiohttp import web

from gateway.console.entered import lines, whole
from gateway.console.rendering import url
from gateway.console.visit import Pages, Visit
from gateway.errors import Invalid, Missing, Refused, missing

pages = Pages()

_FILTERS = {
    "quarantine": ("source", "event", "outcome", "reason", "since", "until"),
    "dead-letters": ("destination", "source", "reason", "since", "until"),
}
_ROWS = 25


def _filters(visit: Visit, shelf: str) -> dict[str, Any]:
    return {key: visit.get(key) for key in _FILTERS[shelf] if visit.get(key)}


async def _browse(visit: Visit, shelf: str, template: str) -> web.Response:
    filters, listing = _filters(visit, shelf), None
    try:
        query = filters | {"before": visit.get("before"), "limit": _ROWS}
        listing = await visit.api(f"GET /v2/{shelf}", query=query)
    except Refused as refusal:  # the filters stay on the page, to be put right
        visit.error = str(refusal)
    return visit.render(
        template,
        filters=filters,
        listing=listing,
        sources=list(visit.services.catalog.source_names),
        destinations=list(visit.services.reporter.dispatcher.names()),
    )


async def _export(visit: Visit, shelf: str) -> web.Response:
    query = _filters(visit, shelf) | {"bare": visit.get("bare")}
    return visit.download(await visit.api(f"GET /v2/{shelf}/export", query=query))


def _ticked(visit: Visit) -> list[int | None]:
    return [whole("a ticked row", text) for text in visit.texts("ticked")]


async def _start(visit: Visit, call: str, body: dict[str, Any]) -> web.Response:
    return visit.redirect(url("/job", id=(await visit.api(call, body=body)).id))


@pages.page("/quarantine")
async def _quarantine(visit: Visit) -> web.Response:
    return await _browse(visit, "quarantine", "held/quarantine.html")


@pages.page("/quarantine/export")
async def _export_quarantine(visit: Visit) -> web.Response:
    return await _export(visit, "quarantine")


@pages.action("/quarantine/replay", "/quarantine")
async def _replay(visit: Visit) -> web.Response:
    body = _filters(visit, "quarantine") | {
        "source": visit.get("source") or visit.text("of"),
        "offsets": _ticked(visit),
        "filters": lines(visit.text("tests")),
        "plan": visit.text("plan").strip() or None,
        "version": whole("the version", visit.text("version")),
        "preview": visit.text("step") != "replay",
    }
    return await _start(visit, "POST /v2/quarantine/replay", body)


@pages.action("/quarantine/replay-previewed", "/job")
async def _replay_previewed(visit: Visit) -> web.Response:
    job = await visit.api("GET /v2/jobs/{id}", id=visit.get("id"))
    if job.kind != "replay":
        raise Invalid("this job is not the preview of a replay")
    return await _start(visit, "POST /v2/quarantine/replay", job.conditions | {"preview": False})


@pages.page("/dead-letters")
async def _dead_letters(visit: Visit) -> web.Response:
    return await _browse(visit, "dead-letters", "held/dead_letters.html")


@pages.page("/dead-letters/export")
async def _export_dead_letters(visit: Visit) -> web.Response:
    return await _export(visit, "dead-letters")


@pages.page("/dead-letter")
async def _dead_letter(visit: Visit) -> web.Response:
    if (id_ := whole("the id", visit.get("id"))) is None:
        raise missing("dead letter", "")
    found = await visit.api("GET /v2/dead-letters", query={"id": id_})
    if not found.data:
        raise Missing("this dead letter is gone: it was retried or discarded, or it expired")
    return visit.render("held/dead_letter.html", letter=found.data[0])


@pages.action("/dead-letters/retry", "/dead-letters")
async def _retry(visit: Visit) -> web.Response:
    body = _filters(visit, "dead-letters") | {"ids": _ticked(visit)}
    return await _start(visit, "POST /v2/dead-letters/retry", body)


@pages.action("/dead-letters/discard", "/dead-letters", "admin")
async def _discard(visit: Visit) -> web.Response:
    body = _filters(visit, "dead-letters") | {"ids": _ticked(visit)}
    return await _start(visit, "POST /v2/dead-letters/discard", body)
