"""Erasing a person: their events leave every file of the data folder, and no copy stays behind."""

import asyncio
import re
import time
from collections import Counter
from contextlib import aclosing, suppress
from dataclasses import dataclass

import msgspec

from gateway.catalog.model import Shape
from gateway.delivery.dispatcher import Dispatcher
from gateway.entities.erasure import erase_entries
from gateway.entities.indexer import Indexer
from gateway.errors import Conflict, Invalid
from gateway.events.columns import bounded
from gateway.events.identity import JUNK_IDS, is_blank
from gateway.offload import stream
from gateway.quality.jobs import Job, result_of
from gateway.quality.scans import Scans
from gateway.quality.scope import Input
from gateway.recovery.traces import Traces, find_copies, find_traces
from gateway.store import erasing, trimming
from gateway.store.blocks import Packer
from gateway.store.database import Database, StorageError
from gateway.store.schema import Table
from gateway.wording import counted

_STEP_BLOCKS = 10
_READER_SECONDS = 30
_REWRITE_BYTES = 64 << 20  # commits wait while a file is rewritten


class NewErasure(Input, frozen=True, kw_only=True):
    user: str  # a userId, or an anonymousId


class Erased(Shape, frozen=True, kw_only=True):
    verdict: str
    events: int
    undelivered: int  # deliveries of those that were pending, now counted as discarded
    quarantined: int
    dead_letters: int
    entity_entries: int
    reports: int
    anonymous_ids: int  # whose events went too
    warnings: list[str]


@dataclass
class Eraser:
    scans: Scans
    indexer: Indexer
    dispatcher: Dispatcher

    async def start(self, actor: str, given: NewErasure) -> Job:
        if is_blank(given.user) or given.user in JUNK_IDS:
            raise Invalid("that id names nobody; give a userId or an anonymousId")
        jobs = self.scans.jobs

        async def work(job: Job) -> Erased:
            return await self._erase(job, given.user)

        # The job does not keep the id.
        return await jobs.start("erasure", actor, {}, work, jobs.changing())

    async def _erase(self, job: Job, typed: str) -> Erased:
        store, jobs, place = self.scans.store, self.scans.jobs, self.scans.place()
        traces: Traces = await result_of(job, stream(find_traces, place, bounded(typed)))
        users = traces.users | {typed}
        quarantined = await self._copies("quarantine", users)
        await self.scans.auditor.catch_up()
        await self.indexer.catch_up()
        counts: Counter[tuple[str, str, str]] = Counter()
        # The index goes first: if this is cut short, the log still tells whose ids are whose.
        async with self.indexer.writing:
            entries = await erase_entries(
                self.indexer.db, self.indexer.state, users, set(quarantined)
            )
            async with self.dispatcher.stopped(self.dispatcher.names()):
                dead = await self._copies("dead_letters", users)
                for table, ids in (("quarantine", quarantined), ("dead_letters", dead)):
                    store.ledger.counts.update(
                        await store.db.run(erasing.remove, table, ids, Counter())
                    )
                store.forget_recent()
                for start in range(0, len(traces.blocks), _STEP_BLOCKS):
                    some = traces.blocks[start : start + _STEP_BLOCKS]
                    more = await store.db.run(
                        erasing.erase_in_blocks, Packer(), some, users, store.marks
                    )
                    store.ledger.counts.update(more)
                    counts += more
            remarks = await scrub(self.indexer.db)
            await self.indexer.upkeep.measure()
        naming = [other for other in jobs.all.values() if any(_names(other, u) for u in users)]
        for other in naming:
            await jobs.cancel(other.id)
        await jobs.forget(naming)
        remarks += await scrub(store.db) + await scrub(jobs.db)
        events = counts.pop(("log", "", "erased"), 0)
        return Erased(
            verdict=f"erased {counted(events, 'event')}",
            events=events,
            undelivered=counts.total(),
            quarantined=len(quarantined),
            dead_letters=len(dead),
            entity_entries=entries,
            reports=len(naming),
            anonymous_ids=len(traces.users) - 1,
            warnings=await self._warnings(traces) + remarks,
        )

    async def _copies(self, table: Table, users: set[str]) -> list[int]:
        async with aclosing(stream(find_copies, self.scans.place(), table, users)) as pages:
            return [id_ async for ids in pages for id_ in ids]

    async def _warnings(self, traces: Traces) -> list[str]:
        db, warnings = self.scans.store.db, []
        if traces.shared:
            warnings.append(
                f"{traces.shared:,} of their anonymous ids were used by someone else too, so the"
                " anonymous events of those stay"
            )
        if traces.signed_in:
            warnings.append(
                f"kept {counted(traces.signed_in, 'event')} with this anonymous id beside a userId;"
                " if that is the same person, erase the userId too"
            )
        if damaged := await db.run(erasing.count_damaged):
            warnings.append(f"{damaged:,} damaged blocks could not be searched")
        for path in sorted(db.path.parent.glob("*.db.damaged*")):
            warnings.append(f"{path.name} could not be searched; delete it")
        return warnings


def _names(job: Job, user: str) -> bool:
    """Whether one of its filters has this id for a value."""
    if not (filters := job.conditions.get("filters")):
        return False
    text, id_ = (msgspec.json.encode(value).decode() for value in (filters, user))
    return bool(re.search(rf"(?<![\w.-]){re.escape(id_[1:-1])}(?![\w.-])", text))


async def scrub(db: Database) -> list[str]:
    """Deleted rows linger in pages and in the write-ahead file. Returns any warning."""
    fix = f'stop the gateway and run "sqlite3 {db.path.name} VACUUM"'
    warnings = [f"{db.path.name} was not rewritten, so scraps may stay in it; to be sure, {fix}"]
    if (await db.run(trimming.measure))[0] <= _REWRITE_BYTES:
        with suppress(StorageError):  # it takes room for a copy
            await db.run(erasing.rewrite)
            warnings = []
    while spare := (await db.run(trimming.measure))[1]:
        await db.run(trimming.shrink, spare)
    deadline = time.monotonic() + _READER_SECONDS
    while not await db.run(trimming.empty_wal):
        if time.monotonic() > deadline:
            raise Conflict(f"another program is reading {db.path.name}; stop it, and erase again")
        await asyncio.sleep(0.01)
    return warnings
