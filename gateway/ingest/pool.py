"""Admits single events from many requests together, at nearly the cost of a batch."""

import asyncio
from collections.abc import Awaitable, Callable

from gateway.events import envelope
from gateway.events.envelope import Envelope
from gateway.store.gathering import Gathering

_GATHER_SECONDS = 0.002
_MOST = 256

# True: on disk. False: it could not be stored. None: not an ordinary event, so not taken.
Result = bool | None
_Entry = tuple[bytes, str, str, asyncio.Future[Result]]


class Pool:
    def __init__(self, store: Callable[[list[Envelope], list[str]], Awaitable[bool]]) -> None:
        """`store` is given events and their senders' addresses."""
        self._store = store
        self._waiting: list[_Entry] = []
        self._gathering = Gathering(_GATHER_SECONDS)
        self._task: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()

    def add(self, body: bytes, kind: str, ip: str) -> asyncio.Future[Result]:
        result = self._loop.create_future()
        self._waiting.append((body, kind, ip, result))
        if self._task is None:
            self._task = self._loop.create_task(self._drain())
        return result

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._gathering.wait(self._waiting)
                entries, self._waiting = self._waiting[:_MOST], self._waiting[_MOST:]
                try:
                    await self._take(entries)
                finally:  # whatever went wrong, each request gets to try alone
                    _settle(entries, None)
        finally:
            _settle(self._waiting, None)
            self._waiting, self._task = [], None

    async def _take(self, entries: list[_Entry]) -> None:
        events, taken = [], []
        decoded = envelope.decode_each([entry[0] for entry in entries])
        for event, entry in zip(decoded, entries, strict=True):
            if event is not None:
                event.type = entry[1]
                events.append(event)
                taken.append(entry)
        if taken:
            _settle(taken, await self._store(events, [entry[2] for entry in taken]))


def _settle(entries: list[_Entry], result: Result) -> None:
    for entry in entries:
        if not entry[3].done():
            entry[3].set_result(result)
