"""Replay: quarantined events are judged again, and those that now pass are accepted, once."""

from contextlib import aclosing
from typing import Annotated

from msgspec import Meta

from gateway.catalog.model import Name
from gateway.config.model import Config
from gateway.config.routing import Router
from gateway.errors import Conflict
from gateway.fields.filters import Filter
from gateway.offload import stream
from gateway.quality.jobs import Job, follow
from gateway.quality.scans import Scans
from gateway.quality.scope import Selection, Version
from gateway.recovery.held import Ids, InQuarantine
from gateway.recovery.rejudging import Passed, Replay, rejudge
from gateway.store.blocks import Request, Route
from gateway.store.database import StorageError
from gateway.store.retention import Retention
from gateway.wording import counted


class NewReplay(InQuarantine, frozen=True, kw_only=True):
    source: Name
    offsets: Ids = ()
    filters: Annotated[tuple[Filter | str, ...], Meta(max_length=32)] = ()
    plan: Name | None = None  # by default, the source's
    version: Version | None = None
    preview: bool = False


async def start(
    scans: Scans, retention: Retention, config: Config, actor: str, given: NewReplay
) -> Job:
    store, source = scans.store, given.source
    async with scans.catalog.lock:
        rules = scans.rules(source, given.plan, given.version)
    router = Router(
        {name: config.destinations[name] for name in config.sources[source].destinations}
    )
    choice = given.choice(store.clock(), given.offsets)
    scope = Selection(filters=given.filters).scope(source, store.clock())
    route = Route(source, router.names, "replay")
    stamp = (rules.plan.id, rules.plan.version) if rules.plan else ("", 0)

    async def work(job: Job) -> Replay:
        scan = stream(rejudge, scans.place(), choice, scope, rules, router, given.preview)
        accepted = 0
        async with aclosing(follow(job, scan)) as items:
            while isinstance(item := await anext(items), Passed):
                if retention.holds(source):
                    raise Conflict(f"the disk is full, after {accepted:,} events; repeat it later")
                request = Request(
                    store.request_ids(now := store.clock()), now, len(item.offsets), *stamp
                )
                copies = {"quarantine": item.offsets}
                if not await store.append_again(route, request, item.records, item.counts, copies):
                    raise StorageError(store.failure)
                accepted += len(item.offsets)
                job.verdict = f"accepted {counted(accepted, 'event')}"
        assert isinstance(item, Replay)
        return item

    turn = scans.jobs.scanning if given.preview else scans.jobs.changing()
    return await scans.jobs.start("replay", actor, given, work, turn)
