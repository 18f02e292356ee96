"""Sending again: dead letters, or all that came in a past range.

Both append copies to the log for one destination, whose lanes then treat them like any event.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby

import msgspec

from gateway.catalog.model import Shape
from gateway.config.model import Config
from gateway.config.routing import Router
from gateway.errors import Conflict, Invalid, missing
from gateway.events.columns import join
from gateway.events.record import ACCEPTED, Records, split_label
from gateway.events.times import format_time
from gateway.fields.paths import projection
from gateway.pacing import in_slices
from gateway.quality.jobs import Job, Jobs
from gateway.quality.scope import Range
from gateway.recovery.held import AmongDead, Ids, Shelf
from gateway.store import erasing, reading
from gateway.store.blocks import Block, Request, Route
from gateway.store.copies import Choice, Held
from gateway.store.database import StorageError
from gateway.store.history import Mishap
from gateway.store.ledger import Counts
from gateway.store.log import Log
from gateway.store.retention import Retention
from gateway.wording import counted

_STEP = 200  # dead letters
_MAX_BACKLOG = 20_000  # a resend waits while its destination has this many to send
_COMMIT_LAG = 60_000  # from when a request arrives until it is stored, at most
_decode_switches = projection([("integrations",)])


class DeadLetters(AmongDead, frozen=True, kw_only=True):
    ids: Ids = ()


class NewResend(Range, frozen=True, kw_only=True):
    """The range is of when events were accepted."""

    since: str
    source: str = ""


class Moved(Shape, frozen=True, kw_only=True):
    verdict: str
    count: int
    warnings: Sequence[str] = ()


def _scope(row: Held) -> str:
    return "resend" if row.is_resend else "destination"


@dataclass
class Redelivery:
    store: Log
    retention: Retention
    shelf: Shelf
    jobs: Jobs

    async def _dead(self, job: Job, choice: Choice) -> AsyncIterator[list[Held]]:
        """Those that are there now: one that is retried may come back."""
        job.total, last = await self.shelf.count(choice)
        position: int | None = -1
        while position is not None and position < last:
            rows, position = await self.shelf.read(choice, position, _STEP)
            yield (rows := [row for row in rows if row.id <= last])
            job.done += len(rows)

    async def _append(self, route: Route, records: Records, counts: Counts, ids: list[int]) -> None:
        now = self.store.clock()
        request = Request(self.store.request_ids(now), now, len(records))
        if not await self.store.append_again(
            route, request, records, counts, {"dead_letters": ids}
        ):
            raise StorageError(self.store.failure)

    async def retry(self, config: Config, actor: str, given: DeadLetters) -> Job:
        choice = given.choice(self.store.clock(), given.ids)

        def route_of(row: Held) -> Route:
            return Route(row.source, (row.destination,), "resend" if row.is_resend else "retry")

        async def work(job: Job) -> Moved:
            count, gone = 0, set()
            async for rows in self._dead(job, choice):
                gone |= {row.destination for row in rows} - config.destinations.keys()
                rows = [row for row in rows if row.destination not in gone]
                rows.sort(key=lambda row: msgspec.structs.astuple(route_of(row)))
                for route, run in groupby(rows, route_of):
                    own = list(run)
                    records = Records(
                        bytearray().join(row.copy.payload + b"\n" for row in own),
                        [""] * len(own),
                        join(row.copy.user for row in own),
                        origins=[row.offset for row in own],
                    )
                    counts = Counter({(_scope(own[0]), own[0].destination, "retried"): len(own)})
                    await self._append(route, records, counts, [row.id for row in own])
                    count += len(own)
            left = [f'those of "{name}" stay: it is not in the config' for name in sorted(gone)]
            return Moved(
                verdict=f"queued {counted(count, 'dead letter')} again", count=count, warnings=left
            )

        return await self.jobs.start("retry", actor, given, work, self.jobs.changing())

    async def discard(self, actor: str, given: DeadLetters) -> Job:
        choice, store = given.choice(self.store.clock(), given.ids), self.store

        async def remove(rows: list[Held]) -> None:
            counts = Counter((_scope(row), row.destination, "dismissed") for row in rows)
            mishaps = [
                Mishap(row.destination, row.offset, row.offset, store.clock(), "discarded")
                for row in rows
                if not row.is_resend
            ]
            ids = [row.id for row in rows]
            store.ledger.counts.update(
                await store.db.run(erasing.remove, "dead_letters", ids, counts, mishaps)
            )
            store.revised.update(mishap.last for mishap in mishaps)

        async def work(job: Job) -> Moved:
            async for rows in self._dead(job, choice):
                await asyncio.shield(remove(rows))
            return Moved(verdict=f"discarded {counted(job.done, 'dead letter')}", count=job.done)

        return await self.jobs.start("discard", actor, given, work, self.jobs.changing())

    async def resend(self, config: Config, actor: str, name: str, given: NewResend) -> Job:
        if name not in config.destinations:
            raise missing("destination", name, config.destinations)
        sources = [n for n, source in config.sources.items() if name in source.destinations]
        if given.source and given.source not in sources:
            raise Invalid(f'"{given.source[:100]}" is not a source that sends to "{name}"')
        if not given.since:
            raise Invalid('"since" is empty; say from when to resend, like 2h or 2025-01-31')
        store, router, head = self.store, Router({name: config.destinations[name]}), self.store.head
        since, until = given.bounds(store.clock())
        chosen = {given.source} if given.source else set(sources)

        async def step(start: int, stop: int) -> tuple[int, int]:
            blocks, end = await store.read(None, start, stop)
            appends: list[tuple[Route, Records, Counts, list[int]]] = []
            count = 0
            async for block in in_slices(blocks):
                if block.route.source in chosen and not block.route.is_repeat:
                    records = _to_resend(block, router, since, until)
                    counts = Counter({("resend", name, "routed"): len(records)})
                    appends.append(
                        (Route(block.route.source, (name,), "resend"), records, counts, [])
                    )
                    count += len(records)
            await asyncio.gather(*(self._append(*one) for one in appends if len(one[1])))
            return end, count

        async def work(job: Job) -> Moved:
            first = await store.db.run(reading.offset_at, since, head)
            stop = await store.db.run(reading.offset_at, until + _COMMIT_LAG, head)
            oldest, position, count = await store.oldest(), first, 0
            while position < stop:
                if any(map(self.retention.holds, chosen)):
                    raise Conflict(f"the disk is full, after {count:,} events")
                if store.ledger.destination(name, "resend")["pending"] > _MAX_BACKLOG:
                    await asyncio.sleep(0.05)
                    continue
                async with self.jobs.changing():
                    position, more = await step(position, stop)
                job.done, job.total, count = position - first, stop - first, count + more
                job.verdict = f"queued {counted(count, 'event')} for {name}"
            short = (
                [f"history starts at {format_time(oldest)}"] if oldest and oldest > since else []
            )
            return Moved(
                verdict=f"queued {counted(count, 'event')} for {name}", count=count, warnings=short
            )

        conditions = msgspec.to_builtins(given) | {"destination": name}
        return await self.jobs.start("resend", actor, conditions, work, nullcontext())


def _to_resend(block: Block, router: Router, since: int, until: int) -> Records:
    """Its accepted events in the range that pass the destination's filters as they are now."""
    records, lines, indices = block.records, block.records.payloads(), []
    times = (request.at for request in block.requests for _ in range(request.count))
    for index, at in enumerate(times):
        note = records.notes.get(index)
        if since <= at < until and (note is None or note.outcome == ACCEPTED):
            withheld = router.filtered(*split_label(records.labels[index]))
            if b"false" in lines[index]:
                switches = _decode_switches(lines[index]).get("integrations")
                withheld = router.switched_off(switches if type(switches) is dict else {}, withheld)
            if not withheld:
                indices.append(index)
    origins = [block.first + index for index in indices]
    return msgspec.structs.replace(records.select(indices), notes={}, origins=origins)
