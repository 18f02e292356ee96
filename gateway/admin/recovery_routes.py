"""Routes for the quarantine, dead letters, destinations' backlogs, and erasure."""

from typing import Annotated, Any

from msgspec import Meta

from gateway.admin.api import Api, Call, File, attachment
from gateway.catalog import links
from gateway.errors import missing
from gateway.quality.jobs import Job
from gateway.quality.payloads import StoredEvent
from gateway.recovery import replay
from gateway.recovery.erasure import NewErasure
from gateway.recovery.held import AmongDead, DeadLetter, Id, InQuarantine, Listing
from gateway.recovery.redelivery import DeadLetters, NewResend
from gateway.store.copies import Choice

api = Api()

_Limit = Annotated[int, Meta(ge=1, le=200)]
_DESTINATION = "POST /v2/destinations/{name}"


class QuarantinePage(InQuarantine, frozen=True, kw_only=True):
    before: Id | None = None
    limit: _Limit = 50


class DeadPage(AmongDead, frozen=True, kw_only=True):
    id: Id | None = None
    before: Id | None = None
    limit: _Limit = 50

    def choice(self, now: int, ids: tuple[int, ...] = ()) -> Choice:
        return super().choice(now, ids if self.id is None else (self.id,))


class QuarantineFile(InQuarantine, frozen=True, kw_only=True):
    bare: bool = False  # only the payloads


class DeadFile(AmongDead, frozen=True, kw_only=True):
    bare: bool = False


def _destination(call: Call, name: str) -> str:
    if name not in (names := call.services.reporter.dispatcher.names()):
        raise missing("destination", name, names)
    return name


def _choice(call: Call, given: InQuarantine | AmongDead) -> Choice:
    """A misspelt name is refused, where an empty answer would look like good news."""
    if given.source and given.source not in call.services.scans.store.ledger.names("source"):
        links.state_of(call.catalog, given.source)
    if isinstance(given, AmongDead) and given.destination:
        _destination(call, given.destination)
    return given.choice(call.now)


async def _browse(call: Call) -> Listing[Any]:
    choice, given = _choice(call, call.query), call.query
    return await call.services.shelf.browse(choice, given.before, given.limit, call.masks)


async def _export(call: Call) -> File:
    choice = _choice(call, call.query)
    lines = call.services.shelf.export(choice, dict(call.masks), call.query.bare)
    count = {"Gateway-Events": str((await call.services.shelf.count(choice))[0])}
    return File(lines, "application/x-ndjson", attachment(f"{choice.table}.jsonl") | count)


for _path, _what, _item, _page, _file in (
    (
        "quarantine",
        "Dropped and rejected events",
        Listing[StoredEvent],
        QuarantinePage,
        QuarantineFile,
    ),
    ("dead-letters", "Events that a destination refused", Listing[DeadLetter], DeadPage, DeadFile),
):
    api.route(f"GET /v2/{_path}", "viewer", _what, _item, query=_page, locks=False)(_browse)
    api.route(
        f"GET /v2/{_path}/export",
        "viewer",
        f"{_what}, as JSON Lines",
        File,
        query=_file,
        locks=False,
    )(_export)


@api.route(
    "POST /v2/quarantine/replay",
    "editor",
    "Start a replay, or its preview",
    Job,
    body=replay.NewReplay,
)
async def _replay(call: Call) -> Job:
    scans, retention = call.services.scans, call.services.reporter.retention
    return await replay.start(scans, retention, call.config, call.actor, call.body)


@api.route(
    "POST /v2/dead-letters/retry", "editor", "Send dead letters again", Job, body=DeadLetters
)
async def _retry(call: Call) -> Job:
    _choice(call, call.body)
    return await call.services.redelivery.retry(call.config, call.actor, call.body)


@api.route("POST /v2/dead-letters/discard", "admin", "Delete dead letters", Job, body=DeadLetters)
async def _dismiss(call: Call) -> Job:
    _choice(call, call.body)
    return await call.services.redelivery.discard(call.actor, call.body)


@api.route(f"{_DESTINATION}/discard", "admin", "Give up a backlog", dict[str, int])
async def _discard(call: Call) -> dict[str, int]:
    name = _destination(call, call.path["name"])
    return {"discarded": await call.services.reporter.dispatcher.discard(name)}


@api.route(f"{_DESTINATION}/pause", "admin", "Let its events wait")
async def _pause(call: Call) -> None:
    await call.services.reporter.dispatcher.pause(_destination(call, call.path["name"]), True)


@api.route(f"{_DESTINATION}/resume", "admin", "Send to it again")
async def _resume(call: Call) -> None:
    await call.services.reporter.dispatcher.pause(_destination(call, call.path["name"]), False)


@api.route(f"{_DESTINATION}/resend", "admin", "Send it a past range again", Job, body=NewResend)
async def _resend(call: Call) -> Job:
    return await call.services.redelivery.resend(
        call.config, call.actor, call.path["name"], call.body
    )


@api.route("POST /v2/erasures", "admin", "Erase a person's events", Job, body=NewErasure)
async def _erase(call: Call) -> Job:
    return await call.services.eraser.start(call.actor, call.body)
