"""One lane's place in the log: its unsettled events, oldest first, and its saved mark."""

import asyncio
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import accumulate, count, repeat
from operator import itemgetter

from gateway.events.record import ACCEPTED
from gateway.store.blocks import Block, Copy
from gateway.store.commit import DeadLetter
from gateway.store.database import StorageError
from gateway.store.log import Log
from gateway.store.marks import LaneId, Mark

Item = tuple[int, bytes, str, str]  # an event's offset, payload, source and user
payload_of = itemgetter(1)


def _size(items: list[Item]) -> int:
    return sum(map(len, map(payload_of, items)))


@dataclass(frozen=True)
class Batching:
    events: int
    size: int
    wait: float


class Lane:
    def __init__(self, store: Log, lane: LaneId, batching: Batching) -> None:
        self.id, self._log, self._batching = lane, store, batching
        self.queue: list[Item] = []
        self._queued_bytes = 0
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

    async def next_batch(self) -> list[Item]:
        """Waits for events. After a restart, the batches that were being sent are cut again."""
        limits = self._batching
        await self.fill(limits.events, limits.size)
        while not self.queue:
            await self._log.wait_past(self._position)
            await self.fill(limits.events, limits.size)
        if self.queue[0][0] >= self._claimed:
            if len(self.queue) < limits.events and self._queued_bytes < limits.size:
                await asyncio.sleep(limits.wait)
            self._claimed = self._log.head
            self._note_mark()
            await self._log.save()  # if the disk is full, draining matters more than a stable id
            await self.fill(limits.events, limits.size)
        claimed = bisect_left(self.queue, (self._claimed,), hi=min(limits.events, len(self.queue)))
        sizes = list(accumulate(map(len, map(payload_of, self.queue[:claimed]))))
        return self.queue[: max(1, bisect_right(sizes, limits.size))]

    async def fill(self, events: int, size: float) -> None:
        """Read on, until the queue holds `events` or `size` bytes, or the log has no more."""
        while (
            self._position < self._log.head
            and len(self.queue) < events
            and self._queued_bytes < size
        ):
            try:
                blocks, end = await self._log.read(self.id, self._position)
            except StorageError:
                await asyncio.sleep(1)
                continue
            for block in blocks:
                items = self._items(block)
                self.queue += items
                self._queued_bytes += _size(items)
            self._position = end
            if blocks and not self.queue:
                self._note_mark()  # so that this lane does not pin what others are sending

    def _items(self, block: Block) -> list[Item]:
        lane, source, records = self.id, block.route.source, block.records
        items = list(zip(count(block.first), records.payloads, repeat(source), records.users))
        skipped = self._ahead.union(
            block.first + index
            for index, note in records.notes.items()
            if note.outcome != ACCEPTED or lane.destination in note.withheld
        )
        del items[: max(0, self._position - block.first)]
        if skipped:
            items = [item for item in items if item[0] not in skipped]
        if lane.lanes > 1:
            items = [item for item in items if lane.carries(source, item[3])]
        for other, mark in self._inherited:
            if mark.cursor > block.first or mark.ahead:
                items = [i for i in items if not (mark.covers(i[0]) and other.carries(*i[2:]))]
        return items

    def delivered(self, items: list[Item]) -> None:
        self._settle(items, "delivered")

    def bury(self, item: Item, reason: str) -> None:
        offset, payload, source, user = item
        letter = DeadLetter(self.id.destination, source, offset, Copy(payload, user), reason)
        self._log.progress.dead_letters.append(letter)
        self._settle([item], "dead")

    def _settle(self, items: list[Item], fate: str) -> None:
        """`items` are neighbours in the queue."""
        start = bisect_left(self.queue, (items[0][0],))
        del self.queue[start : start + len(items)]
        self._queued_bytes -= _size(items)
        if start:
            self._ahead.update(item[0] for item in items)
        self._log.progress.counts["destination", self.id.destination, fate] += len(items)
        self._note_mark()

    def _note_mark(self) -> None:
        cursor = self.queue[0][0] if self.queue else self._position
        self._ahead = {offset for offset in self._ahead if offset >= cursor}
        self._log.progress.marks[self.id] = Mark(cursor, self._claimed, frozenset(self._ahead))
        self._log.save_soon()
