"""Admits the events of many small requests together, at nearly the cost of one large batch."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from gateway.events.body import Parcel, combine, parse_each
from gateway.store.gathering import Gathering

_GATHER_SECONDS = 0.002
_TURN_BYTES = 128 << 10


class Entry(msgspec.Struct, gc=False):
    body: bytes
    kind: str | None  # of a single event
    ip: str
    body_key: str | None  # the write key that its body seems to give, if it came in by that
    # Is told whether it is on disk. If it is not, whatever the cause, the request tries alone.
    settle: Callable[[bool], object]
    is_stored: bool = False


class Pool:
    def __init__(
        self, is_batch: bool, store: Callable[[Parcel, list[str]], Awaitable[bool]]
    ) -> None:
        """`store` is given events and their senders' addresses."""
        self._is_batch, self._store = is_batch, store
        self._waiting: list[Entry] = []
        self._gathering = Gathering(_GATHER_SECONDS)
        self._task: asyncio.Task[None] | None = None

    def add(self, entry: Entry) -> None:
        self._waiting.append(entry)
        if self._task is None:
            self._task = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._gathering.wait(self._waiting)
                entries, self._waiting = self._waiting, []
                try:
                    await self._take_in_turns(entries)
                finally:
                    _settle(entries)
        finally:
            left, self._waiting, self._task = self._waiting, [], None
            _settle(left)

    async def _take_in_turns(self, entries: list[Entry]) -> None:
        async with asyncio.TaskGroup() as group:
            start = size = 0
            for stop, entry in enumerate(entries[:-1], 1):
                if (size := size + len(entry.body)) > _TURN_BYTES:
                    group.create_task(self._take(entries[start:stop]))
                    start, size = stop, 0
                    await asyncio.sleep(0)
            await self._take(entries[start:])

    async def _take(self, entries: list[Entry]) -> None:
        parcels, taken, ips = [], [], []
        parsed = parse_each([entry.body for entry in entries], self._is_batch)
        for parcel, entry in zip(parsed, entries, strict=True):
            if (
                parcel
                and parcel.events
                and not parcel.shared
                and entry.body_key in (None, parcel.write_key)
            ):
                if entry.kind:
                    parcel.events[0].type = entry.kind  # type: ignore[union-attr]
                parcels.append(parcel)
                taken.append(entry)
                ips += [entry.ip] * len(parcel.events)
        if taken and await self._store(combine(parcels), ips):
            for entry in taken:
                entry.is_stored = True


def _settle(entries: list[Entry]) -> None:
    for entry in entries:
        entry.settle(entry.is_stored)
