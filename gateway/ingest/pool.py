"""Admits single events from many requests together, at nearly the cost of a batch."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from gateway.events import envelope
from gateway.events.envelope import Envelope
from gateway.store.gathering import Gathering

_GATHER_SECONDS = 0.002
_MOST = 256

# Is told whether the event is on disk. If it is not, whatever the cause, its request tries alone.
Settle = Callable[[bool], object]
_Entry = tuple[bytes, str, str, Settle]


class Pool:
    def __init__(self, store: Callable[[list[Envelope], list[str]], Awaitable[bool]]) -> None:
        """`store` is given events and their senders' addresses."""
        self._store = store
        self._waiting: list[_Entry] = []
        self._gathering = Gathering(_GATHER_SECONDS)
        self._task: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()

    def add(self, body: bytes, kind: str, ip: str, settle: Settle) -> None:
        self._waiting.append((body, kind, ip, settle))
        if self._task is None:
            self._task = self._loop.create_task(self._drain())

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._gathering.wait(self._waiting)
                entries, self._waiting = self._waiting[:_MOST], self._waiting[_MOST:]
                await self._take(entries)
        finally:
            left, self._waiting, self._task = self._waiting, [], None
            for *_, settle in left:
                settle(False)

    async def _take(self, entries: list[_Entry]) -> None:
        decoded: Sequence[Envelope | None] = [None] * len(entries)
        is_stored = False
        try:
            decoded, events, ips = envelope.decode_each([entry[0] for entry in entries]), [], []
            for event, (_, kind, ip, _) in zip(decoded, entries, strict=True):
                if event is not None:
                    event.type = kind
                    events.append(event)
                    ips.append(ip)
            is_stored = bool(events) and await self._store(events, ips)
        finally:
            for event, entry in zip(decoded, entries, strict=True):
                entry[3](is_stored and event is not None)
