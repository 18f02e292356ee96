"""The log: append, read from a cursor, and record how far its followers have got.

One task owns all transactions. Requests add to the next one and wait for it, so that those that
arrive together share one sync.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from gateway.events.record import REJECTED, Note, Records
from gateway.logs import Throttle, log
from gateway.store import reading
from gateway.store.blocks import Block, Copy, Packer, Request, Route
from gateway.store.commit import Arrivals, Commit, Progress
from gateway.store.database import Database, StorageError
from gateway.store.dedup import SeenEvents
from gateway.store.gathering import Gathering
from gateway.store.ledger import OFFSETS, Counts, Ledger, read_counts, restore_counts
from gateway.store.marks import LaneId, Mark, floor

_TAIL_BYTES = 12 << 20  # recent blocks stay in memory, so followers that keep up never read disk
_TAIL_BLOCKS = 2000
_LAZY_SECONDS = 0.05  # progress waits this long for a commit to ride on
_GATHER_SECONDS = 0.04  # the longest, under load; a sync costs as much as dozens of events
_PROBE = ("store", "", "probes")

Copies = Mapping[str, Iterable[int]]  # ids in "quarantine" or "dead_letters"


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


class Log:
    def __init__(self, path: Path, clock: Callable[[], int] = wall_clock) -> None:
        self.db = Database(path)
        self.clock = clock
        self.ledger = Ledger()
        self.seen = SeenEvents()
        self.routes: set[Route] = set()
        self.marks: dict[LaneId, Mark] = {}  # as committed
        self.head = 0  # the next offset
        self.failure = ""  # why the last commit failed, if it did
        self.progress = Progress()  # followers add to this, then call `save_soon` or `save`
        self.on_commit: list[Callable[[int, float], None]] = []  # given bytes and seconds
        self.paused: set[str] = set()  # destinations
        self.revised: set[int] = set()  # dead events whose fate changed; the index takes them
        self._next_request_id = 0
        self._arrivals = Arrivals()
        self._waiters: list[asyncio.Future[bool]] = []
        self._wake, self._grown = asyncio.Event(), asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._tail: deque[Block] = deque()
        self._tail_bytes, self._tail_limit = 0, _TAIL_BYTES
        self._gathering = Gathering(_GATHER_SECONDS)
        self._packer = Packer()  # used on the database's thread only
        self._throttle = Throttle()
        self._loop = asyncio.get_running_loop()

    def expect_workers(self) -> None:
        """They would stand idle during a large commit, and they outrun delivery for moments."""
        self._gathering, self._tail_limit = Gathering(0), 2 * _TAIL_BYTES

    async def open(self) -> None:
        await self.db
        try:
            with suppress(StorageError):  # if it is damage, the next try starts with a salvage
                return await self._load()
            await self._load()
        except BaseException:
            await self.db.close()
            raise

    async def _load(self) -> None:
        self.seen = SeenEvents()
        await self.db.run(self.seen.load)
        self.ledger.counts = await self.db.run(read_counts)
        self.routes = await self.db.run(reading.load_routes, self._packer)
        self.marks = await self.db.run(reading.load_marks)
        self.paused = await self.db.run(reading.load_paused)
        # The counter alone is enough, unless the file was damaged.
        cursors = (mark.cursor for mark in self.marks.values())
        stored = await self.db.run(reading.end_of_blocks)
        self.head = max(self.ledger.counts[OFFSETS], stored, *cursors)

    def append(
        self,
        route: Route,
        request: Request,
        records: Records,
        keys: bytes,
        repairs: Mapping[str, int],
    ) -> asyncio.Future[bool]:
        """Store what is not a duplicate. The result says whether it is safely on disk.

        A request with id 0 is given one. `repairs` are counted only if the events are stored.
        """
        if not request.id:
            request.id = self.request_ids(request.at, 1 + len(request.splits))
        for what, value in repairs.items():
            self._arrivals.counts["repair", route.source, what] += value
        self._arrivals.unsifted.append((route, request, records, keys))
        return self.save()

    def append_again(
        self, route: Route, request: Request, records: Records, counts: Counts, copies: Copies
    ) -> asyncio.Future[bool]:
        """Store events that the gateway has had before, with `counts`, and delete their copies."""
        self._arrivals.add(route, request, records)
        self._arrivals.counts.update(counts)
        for table, ids in copies.items():
            self._arrivals.removals.setdefault(table, []).extend(ids)
        return self.save()

    def request_ids(self, now: int, count: int = 1) -> int:
        """The first of `count` new ones. They follow the clock, so a restart repeats none."""
        first = max(self._next_request_id, now * 1000)
        self._next_request_id = first + count
        return first

    def save(self) -> asyncio.Future[bool]:
        """Commit all that has been added. The result says whether that worked."""
        waiter = self._loop.create_future()
        if not self._waiters:
            self._wake.set()
        self._waiters.append(waiter)
        return waiter

    def save_soon(self, seconds: float = _LAZY_SECONDS) -> None:
        if self._timer is None:
            self._timer = self._loop.call_later(seconds, self._wake.set)

    async def write_forever(self) -> None:
        while True:
            with suppress(TimeoutError):
                if not self._wake.is_set():
                    async with asyncio.timeout(1):
                        await self._wake.wait()
            await self._gathering.wait(self._waiters)
            self._wake.clear()
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if self.db.was_damaged:
                await self._restore()
            if self.failure:  # a real write, to find out whether the disk has recovered
                self.progress.counts[_PROBE] += 1
            if self._waiters or self.progress:
                await self._commit()
            self.seen.expire(self.clock())

    async def _restore(self) -> None:
        """Give a rebuilt file the counts and marks that are still in memory."""
        with suppress(StorageError):
            recounted = await self.db.run(restore_counts, self.ledger.counts.copy())
            for key, value in recounted.items():
                self.ledger.counts[key] = value
            self.progress.marks = self.marks | self.progress.marks
            self.db.was_damaged = False

    async def _commit(self) -> None:
        arrivals, progress, waiters = self._arrivals, self.progress, self._waiters
        self._arrivals, self.progress, self._waiters = Arrivals(), Progress(), []
        now, started = self.clock(), time.perf_counter()
        arrivals.sift(self.seen)
        chunk = self.seen.prepare(now)
        commit = Commit(self.head, now, arrivals, progress, chunk)
        new_routes = {block.route for block in commit.blocks} - self.routes
        try:
            written = await self.db.run(commit.write, self._packer, new_routes)
        except StorageError as error:
            self._throttle.warn("commit", "cannot store events", cause=str(error))
            self.failure = str(error)
            self.progress = progress.followed_by(self.progress)
            self.seen.undo()
        else:
            if self.failure:
                log.info("storing events again")
            self.failure = ""
            if chunk:
                self.seen.saved(chunk)
            self.routes |= new_routes
            self.marks |= progress.marks
            self.revised.update(m.last for m in progress.mishaps if m.is_revision)
            self._publish(commit)
            for listener in self.on_commit:
                listener(written, time.perf_counter() - started)
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(not self.failure)

    def _publish(self, commit: Commit) -> None:
        self.ledger.counts.update(commit.counts)
        if not commit.blocks:
            return
        self.head = commit.head
        self._tail += commit.blocks
        self._tail_bytes += sum(block.size for block in commit.blocks)
        while self._tail_bytes > self._tail_limit or len(self._tail) > _TAIL_BLOCKS:
            self._tail_bytes -= self._tail.popleft().size
        self._grown.set()
        self._grown.clear()

    def forget_recent(self) -> None:
        """After blocks were rewritten, so that everyone reads them from disk."""
        self._tail.clear()
        self._tail_bytes = 0

    async def wait_past(self, offset: int) -> None:
        while self.head <= offset:
            await self._grown.wait()

    def routes_to(self, destination: str, source: str = "") -> list[Route]:
        return [
            r for r in self.routes if destination in r.destinations and source in ("", r.source)
        ]

    def floor(self, destination: str, source: str) -> int:
        return floor(self.marks.items(), destination, source)

    def needed_from(self) -> dict[Route, int]:
        """For each route, the first offset that some destination has still to settle."""
        behind = {name for name in self.ledger.destinations() if self.ledger.pending(name)}
        return {
            route: min(
                (self.floor(name, route.source) for name in route.destinations if name in behind),
                default=self.head,
            )
            for route in self.routes
        }

    async def read(
        self, lane: LaneId | None, start: int, stop: int | None = None
    ) -> tuple[list[Block], int]:
        """A page of the blocks whose last offset is in a range, and the offset to go on from.

        With a `lane`, only those that it carries.
        """
        if start >= self.head:
            return [], start
        if stop is None and self._tail and self._tail[0].first <= start:
            return self._read_tail(lane, start)
        routes = self.routes_to(lane.destination, lane.source) if lane else list(self.routes)
        blocks, end, damage = await self.db.run(
            reading.read_blocks, self._packer, routes, start, self.head if stop is None else stop
        )
        self.ledger.counts.update(damage)
        return blocks, end

    def _read_tail(self, lane: LaneId | None, start: int) -> tuple[list[Block], int]:
        blocks = []
        for block in reversed(self._tail):
            if block.end <= start:
                break
            route = block.route
            if lane is None or (
                lane.destination in route.destinations and lane.source in ("", route.source)
            ):
                blocks.append(block)
        return blocks[::-1], self.head

    async def rejected_in(self, blocks: list[Block]) -> dict[int, Note]:
        """By offset, the whole notes of these blocks' rejected events, which quarantine holds."""
        offsets = [
            block.first + index
            for block in blocks
            for index, note in block.records.notes.items()
            if note.outcome == REJECTED
        ]
        copies = await self.db.run(reading.read_copies, self._packer, offsets) if offsets else {}
        return {offset: copy.note for offset, copy in copies.items() if copy.note}

    async def event(self, offset: int) -> tuple[str, Copy] | None:
        return await self.db.run(reading.read_event, self._packer, offset)

    async def oldest(self, destination: str | None = None) -> int | None:
        """When the oldest event was stored: of all, or of those that `destination` still needs."""
        starts = dict.fromkeys(self.routes, 0)
        if destination is not None:
            starts = {r: self.floor(destination, r.source) for r in self.routes_to(destination)}
        try:
            return await self.db.run(reading.oldest_time, starts)
        except StorageError:  # status is needed most when storage fails
            return None
