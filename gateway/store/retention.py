"""Keeps the store within its time and its space, and says which sources must wait."""

import asyncio
import shutil
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress

from gateway.config.model import Config
from gateway.logs import Throttle, log
from gateway.store import trimming
from gateway.store.blocks import Route
from gateway.store.database import StorageError
from gateway.store.dedup import KEY_BYTES
from gateway.store.ledger import Counts
from gateway.store.log import Log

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


class Retention:
    def __init__(self, store: Log, config: Config) -> None:
        self._log = store
        self.used = 0  # bytes; an estimate between sweeps
        self.limit = 0  # `max_disk`, or less if the file system is short of space
        self._swept = 0  # `used` after the last sweep
        self._held: frozenset[str] = frozenset()
        self._wal_limit = 0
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
        return self.used >= self.limit * _HOLD_ALL

    @property
    def held_sources(self) -> list[str]:
        return sorted(self._held)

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
        disk = shutil.disk_usage(db.path.parent)
        ours = self.used + spare + trimming.wal_bytes(db.path)
        room = ours + disk.free - min(_HEADROOM, disk.total // 10)
        self.limit = int(max(1, min(self._config.max_disk, room)))
        wal_limit = int(min(_MAX_WAL, max(64 << 10, self.limit * _WAL)))
        if abs(wal_limit - self._wal_limit) > wal_limit // 8:
            await db.run(trimming.limit_wal, wal_limit)
            self._wal_limit = wal_limit
        return spare

    async def _trim(self) -> None:
        db, counts = self._log.db, self._log.ledger.counts
        expired = self._log.clock() - int(self._config.retention * 1000)
        for table in ("quarantine", "dead_letters"):
            while True:
                excess = counts[table, "", "bytes"] - int(self.limit * _COPIES)
                if not await self._count(db.run(trimming.trim_copies, table, expired, excess)):
                    break
        while await db.run(trimming.trim_bookkeeping, self._log.seen.oldest_id, expired):
            pass
        await self._measure()
        while True:
            excess = self.used - int(self.limit * _EVICT)
            if not await self._count(db.run(trimming.trim_blocks, self._pins(), expired, excess)):
                break
            await self._measure()

    async def _count(self, step: Awaitable[Counts]) -> bool:
        counts = await step
        self._log.ledger.counts.update(counts)
        return bool(counts)

    def _pins(self) -> dict[Route, int]:
        """For each route, the first offset that some destination still needs."""
        store = self._log
        behind = {name for name in store.ledger.names("destination") if store.ledger.pending(name)}
        return {
            route: min(
                (store.floor(name, route.source) for name in route.destinations if name in behind),
                default=store.head,
            )
            for route in store.routes
        }

    async def _give_back(self) -> None:
        db, shrunk = self._log.db, False
        # A little is left: under steady load, new blocks take the pages of expired ones.
        while (spare := await self._measure()) > max(self.used // 50, 32 << 10):
            await db.run(trimming.shrink, spare)
            shrunk = True
        if shrunk or trimming.wal_bytes(db.path) > 2 * self._wal_limit:
            await db.run(trimming.empty_wal)

    def _hold_sources(self) -> None:
        ledger, held = self._log.ledger, frozenset[str]()
        if self.used >= self.limit * _HOLD_FEEDERS:
            pending = {name: ledger.pending(name) for name in ledger.names("destination")}
            is_tight = self.used >= self.limit * _HOLD_BACKLOGS
            least = 1 if is_tight else max(pending.values(), default=0) / 2
            backlogs = {name for name, count in pending.items() if count and count >= least}
            held = frozenset(
                name
                for name, source in self._config.sources.items()
                if not backlogs.isdisjoint(source.destinations)
            )
        if held - self._held:
            log.error("the disk is nearly full of undelivered events", sources_refused=sorted(held))
        elif self._held and not held:
            log.info("there is room again for all sources")
        self._held = held
