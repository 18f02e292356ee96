"""Keeps the store within its time and its space, and says which sources must wait."""

import asyncio
import shutil
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from typing import Protocol

from gateway.config.model import Config
from gateway.logs import Throttle, log
from gateway.store import trimming
from gateway.store.database import StorageError
from gateway.store.keys import KEY_BYTES
from gateway.store.ledger import Counts
from gateway.store.log import Log
from gateway.store.schema import COPY_TABLES

# Shares of the limit.
_COPIES = 0.10  # for quarantine, and again for dead letters
_SEEN = 0.10
_WAL = 0.05
_EVICT = 0.80  # delivered history makes way above this
_HOLD_FEEDERS = 0.85  # the sources of the largest backlogs wait above this
_HOLD_BACKLOGS = 0.90  # those of any backlog
_HOLD_ALL = 0.95

_MAX_WAL = 32 << 20
_HEADROOM = 256 << 20  # of the file system, left free so that a backlog can still drain
_TREND_SECONDS = 300


class Dependant(Protocol):
    """Keeps a file of its own, made from the log."""

    @property
    def size(self) -> int: ...

    @property
    def needs_offset(self) -> int: ...

    @property
    def needs_history_since(self) -> int: ...


class Retention:
    def __init__(self, store: Log, config: Config) -> None:
        self._log = store
        self.followers: list[Dependant] = []
        self.other_bytes = 0  # of kept reports
        self.used = 0  # bytes; an estimate between sweeps
        self.limit = 0  # `max_disk`, or less if the file system is short of space
        self._swept = 0  # `used` after the last sweep
        self._held: frozenset[str] = frozenset()
        self._said = ""  # the shortage that the log has told of
        self.wal_limit = 0
        self._trend: deque[tuple[int, int]] = deque(maxlen=_TREND_SECONDS)
        self._wake = asyncio.Event()
        self._throttle = Throttle()
        self.configure(config)
        store.on_commit.append(self._grew)

    def configure(self, config: Config) -> None:
        self._config = config
        seen = self._log.seen
        seen.window = int(config.deduplication.window * 1000)
        seen.max_events = min(
            config.deduplication.max_events, int(config.max_disk * _SEEN / KEY_BYTES)
        )
        self._wake.set()

    @property
    def full(self) -> bool:
        nearly = self.limit * _HOLD_ALL
        return self.used >= nearly and (self.used >= self.limit or self._lasting() >= nearly)

    @property
    def held_sources(self) -> list[str]:
        return sorted(self._held)

    @property
    def shortage(self) -> str:
        """Why events are refused for want of room, if any are."""
        if not (self._held or self.full):
            return ""
        if self.limit < int(self._config.max_disk):
            return "the data folder's file system is nearly full, before max_disk is reached"
        return "the store is near max_disk" + ", with undelivered events" * bool(self._held)

    def holds(self, source: str) -> bool:
        return source in self._held or self.full

    def seconds_until_full(self) -> int | None:
        """At the growth of the last five minutes; None if the store is not growing."""
        if len(self._trend) < 2:
            return None
        (then, before), (now, after) = self._trend[0], self._trend[-1]
        if after <= before:
            return None
        return max(0, int((self.limit * _EVICT - after) * (now - then) / (after - before) / 1000))

    def _grew(self, written: int, _: float) -> None:
        self.used += written
        if self.used - self._swept > self.limit * 0.02:
            self._wake.set()

    async def sweep_forever(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._wake.wait()
            self._wake.clear()
            await self.sweep()

    async def sweep(self) -> None:
        try:
            await self._measure()
            if self._log.failure:  # on a full disk, the WAL's space is the quickest to come by
                await self._log.db.run(trimming.empty_wal)
            await self._trim()
            await self._give_back()
        except StorageError as error:
            self._throttle.warn("sweep", "cannot trim the store", cause=str(error))
        self._swept = self.used
        self._hold_sources()
        now = self._log.clock()
        if not self._trend or now - self._trend[-1][0] >= 1000:
            self._trend.append((now, self.used))

    async def _measure(self) -> int:
        """Updates `used` and `limit`, and returns the bytes of free pages."""
        db = self._log.db
        self.used, spare = await db.run(trimming.measure)
        self.used += sum(follower.size for follower in self.followers) + self.other_bytes
        disk = shutil.disk_usage(db.path.parent)
        ours = self.used + spare + trimming.wal_bytes(db.path)
        room = ours + disk.free - min(_HEADROOM, disk.total // 10)
        self.limit = int(max(1, min(self._config.max_disk, room)))
        wal_limit = int(min(_MAX_WAL, max(64 << 10, self.limit * _WAL)))
        if abs(wal_limit - self.wal_limit) > wal_limit // 8:
            await db.run(trimming.limit_wal, wal_limit)
            self.wal_limit = wal_limit
        return spare

    async def _trim(self) -> None:
        """In rounds of one step each, so that a flood of one kind cannot starve the others."""
        store, counts = self._log, self._log.ledger.counts
        while True:
            expired, went = store.clock() - int(self._config.retention * 1000), False
            for table in COPY_TABLES:
                excess = counts[table, "", "bytes"] - int(self.limit * _COPIES)
                went |= await self._count(
                    store.db.run(trimming.trim_copies, table, expired, excess)
                )
            needed = min((f.needs_history_since for f in self.followers), default=store.clock())
            oldest_seen = store.seen.oldest_id
            went |= await store.db.run(trimming.trim_bookkeeping, oldest_seen, expired, needed)
            await self._measure()
            unread = min((f.needs_offset for f in self.followers), default=store.head)
            pins = {route: min(pin, unread) for route, pin in store.needed_from().items()}
            if repeats := {route: pin for route, pin in pins.items() if route.is_repeat}:
                went |= await store.db.run(trimming.trim_repeats, repeats)
                await self._measure()
            excess = self._lasting() - int(self.limit * _EVICT)
            went |= await self._count(store.db.run(trimming.trim_blocks, pins, expired, excess))
            if not went:
                return
            await self._measure()
            self._hold_sources()

    def _lasting(self) -> int:
        """`used`, without the copies that are over their share and so are about to go."""
        counts, share = self._log.ledger.counts, int(self.limit * _COPIES)
        return self.used - sum(max(0, counts[table, "", "bytes"] - share) for table in COPY_TABLES)

    async def _count(self, step: Awaitable[Counts]) -> bool:
        counts = await step
        self._log.ledger.counts.update(counts)
        self.used += sum(counts[table, "", "bytes"] for table in COPY_TABLES)
        return bool(counts)

    async def _give_back(self) -> None:
        db, shrunk = self._log.db, False
        # A little is left: under steady load, new blocks take the pages of expired ones.
        while (spare := await self._measure()) > max(self.used // 50, 32 << 10):
            await db.run(trimming.shrink, spare)
            shrunk = True
        if shrunk or trimming.wal_bytes(db.path) > 2 * self.wal_limit:
            await db.run(trimming.empty_wal)

    def _hold_sources(self) -> None:
        ledger, held = self._log.ledger, frozenset[str]()
        if (used := self._lasting()) >= self.limit * _HOLD_FEEDERS:
            pending = {name: ledger.pending(name) for name in ledger.destinations()}
            is_tight = used >= self.limit * _HOLD_BACKLOGS
            least = 1 if is_tight else max(pending.values(), default=0) / 2
            backlogs = {name for name, count in pending.items() if count and count >= least}
            held = frozenset(
                name
                for name, source in self._config.sources.items()
                if not backlogs.isdisjoint(source.destinations)
            )
        is_wider, self._held = bool(held - self._held), held
        if (shortage := self.shortage) and (is_wider or shortage != self._said):
            refused = sorted(self._config.sources if self.full else held)
            sizes = {"used_bytes": self.used, "limit_bytes": self.limit}
            log.error("refusing events", cause=shortage, sources_refused=refused, **sizes)
        elif self._said and not shortage:
            log.info("there is room again for all sources")
        self._said = shortage
