"""One lane's place in the log: its unsettled events, oldest first, and its saved mark."""

import asyncio
import sys
from bisect import bisect_left
from dataclasses import dataclass
from operator import attrgetter

from gateway.delivery.spans import Span, bytes_in, events_in
from gateway.events.columns import cells
from gateway.events.record import ACCEPTED
from gateway.store.blocks import Block, Copy, Purpose
from gateway.store.commit import DeadLetter
from gateway.store.database import StorageError
from gateway.store.history import Fate, Mishap
from gateway.store.log import Log
from gateway.store.marks import LaneId, Mark

_GLANCE_SECONDS = 0.1  # how often a long wait looks for new events


@dataclass(frozen=True)
class Batching:
    events: int
    size: int
    wait: float


class Lane:
    def __init__(self, store: Log, lane: LaneId, batching: Batching) -> None:
        self.id, self._log, self._batching = lane, store, batching
        self.queue: list[Span] = []
        self._queued_events = self._queued_bytes = 0
        self._repeats: dict[int, tuple[Purpose, int]] = {}  # of those queued, the first offset
        saved = store.marks | store.progress.marks
        marks = {key: mark for key, mark in saved.items() if key.destination == lane.destination}
        own = marks.pop(lane, Mark())
        floors = (
            store.floor(lane.destination, r.source)
            for r in store.routes_to(lane.destination, lane.source)
        )
        self._position = max(own.cursor, min(floors, default=0))  # the next offset to read
        self._claimed, self._ahead = own.claimed, set(own.ahead)
        # What was settled under another number of lanes, or by a discard, is not sent again.
        self._inherited = [
            (other, mark)
            for other, mark in marks.items()
            if (other.source, other.lanes) != (lane.source, lane.lanes)
            and (mark.cursor > self._position or mark.ahead)
        ]

    @property
    def caught_up(self) -> bool:
        return not self.queue and self._position >= self._log.head

    async def next_batch(self) -> list[Span]:
        """Waits for events. After a restart, the batches that were being sent are cut again."""
        limits = self._batching
        await self._fill(limits.events, limits.size)
        while not self.queue:
            await self._log.wait_past(self._position)
            await self._fill(limits.events, limits.size)
        if self.queue[0].first >= self._claimed:
            await self.wait_for_more(limits.wait, limits.events, limits.size)
            self._claimed = self._log.head
            self._note_mark()
            await self._log.save()  # if the disk is full, draining matters more than a stable id
            await self._fill(limits.events, limits.size)
        return self._front(limits.events, limits.size)

    async def wait_for_more(self, seconds: float, events: int, size: int = sys.maxsize) -> None:
        """Until the queue holds `events` or `size` bytes, or for `seconds` at most."""
        while seconds > 0 and self._has_room(events, size):
            await asyncio.sleep(min(seconds, _GLANCE_SECONDS))
            await self._fill(events, size)
            seconds -= _GLANCE_SECONDS

    def _front(self, events: int, size: int) -> list[Span]:
        """The claimed spans that fit, or a piece of the first. A claim ends between two blocks."""
        for index, span in enumerate(self.queue):
            if span.first >= self._claimed:
                return self.queue[:index]
            if span.count > events or len(span.lines) > size:
                if not index:
                    self.queue[:1] = span.cut(events, size)
                return self.queue[: index or 1]
            events, size = events - span.count, size - len(span.lines)
        return self.queue[:]

    async def singles(self, events: int = 0, size: int = 0) -> list[Span]:
        """The queue with each event on its own, after reading on to `events` or `size` bytes."""
        await self._fill(events, size)
        if len(self.queue) < self._queued_events:
            self.queue = [single for span in self.queue for single in span.cut(1, 0)]
        return self.queue

    def _has_room(self, events: int, size: int) -> bool:
        return self._queued_events < events and self._queued_bytes < size

    async def _fill(self, events: int, size: int) -> None:
        while self._position < self._log.head and self._has_room(events, size):
            try:
                blocks, end = await self._log.read(self.id, self._position)
            except StorageError:
                await asyncio.sleep(1)
                continue
            for block in blocks:
                spans = self._spans(block)
                self.queue += spans
                if block.route.is_repeat:
                    purpose, origins = block.route.purpose, block.records.origins
                    offsets = (offset for span in spans for offset in span.offsets)
                    self._repeats |= {o: (purpose, origins[o - block.first]) for o in offsets}
                self._queued_events += events_in(spans)
                self._queued_bytes += bytes_in(spans)
            self._position = end
            if blocks and not self.queue:
                self._note_mark()  # so that this lane does not pin what others are sending

    def _spans(self, block: Block) -> list[Span]:
        """The events of `block` that this lane has still to send."""
        lane, source, records = self.id, block.route.source, block.records
        whole = Span(block.first, len(records), records.lines, source, records.users)
        skipped = {
            block.first + index
            for index, note in records.notes.items()
            if note.outcome != ACCEPTED or lane.destination in note.withheld
        }
        skipped.update(range(block.first, min(self._position, block.end)))
        if self._ahead:
            skipped |= self._ahead.intersection(whole.offsets)
        for old, mark in self._inherited:
            if (mark.cursor > block.first or mark.ahead) and old.source in ("", source):
                offsets = map(block.first.__add__, old.positions_in(whole.users))
                skipped.update(filter(mark.covers, offsets))
        own = lane.positions_in(whole.users) if lane.lanes > 1 else range(whole.count)
        return whole.only([n for n in own if block.first + n not in skipped] if skipped else own)

    def delivered(self, spans: list[Span]) -> None:
        self._settle(spans, "delivered")

    def bury(self, event: Span, reason: str) -> None:
        copy = Copy(bytes(event.lines.rstrip()), cells(event.users)[0])
        purpose, offset = self._repeats.get(event.first, ("", event.first))
        about = (self.id.destination, event.source, offset, copy, reason, purpose == "resend")
        self._log.progress.dead_letters.append(DeadLetter(*about))
        if purpose != "resend":
            self._note_fate(offset, "dead", reason)
        self._settle([event], "dead")

    def _note_fate(self, offset: int, fate: Fate, reason: str = "") -> None:
        mishap = Mishap(self.id.destination, offset, offset, self._log.clock(), fate, reason)
        self._log.progress.mishaps.append(mishap)

    def _settle(self, spans: list[Span], fate: Fate) -> None:
        """`spans` are neighbours in the queue."""
        start = bisect_left(self.queue, spans[0].first, key=attrgetter("first"))
        del self.queue[start : start + len(spans)]
        self._queued_events -= (events := events_in(spans))
        self._queued_bytes -= bytes_in(spans)
        if start:
            self._ahead.update(offset for span in spans for offset in span.offsets)
        counts, name = self._log.progress.counts, self.id.destination
        for offset in (o for span in spans for o in span.offsets) if self._repeats else ():
            purpose, origin = self._repeats.pop(offset, ("", 0))
            if purpose == "resend":
                counts["resend", name, fate] += 1
                events -= 1
            elif purpose and fate == "delivered":
                self._note_fate(origin, fate)
        counts["destination", name, fate] += events
        self._note_mark()

    def _note_mark(self) -> None:
        cursor = self.queue[0].first if self.queue else self._position
        self._ahead = {offset for offset in self._ahead if offset >= cursor}
        self._log.progress.marks[self.id] = Mark(cursor, self._claimed, frozenset(self._ahead))
        self._log.save_soon()
