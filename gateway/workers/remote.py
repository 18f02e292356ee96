"""A worker's `Storage`: the owner's log, over a channel."""

import asyncio
from collections.abc import Callable, Mapping
from itertools import count
from time import monotonic

from gateway.config.model import Config
from gateway.events.record import Records
from gateway.store.blocks import Request, Route
from gateway.store.log import wall_clock
from gateway.workers.messages import Append, Appended, Charge, Condition, CountRefusal, ToOwner


class _RemoteLimits:
    def __init__(self, send: Callable[[ToOwner], None]) -> None:
        self._send = send
        self._limited: set[str] = set()
        self.overdrawn: dict[str, float] = {}

    def configure(self, config: Config) -> None:
        self._limited = {name for name, source in config.sources.items() if source.rate_limit}

    def wait(self, source: str) -> float:
        until = self.overdrawn.get(source)
        return max(0, until - monotonic()) if until else 0

    def charge(self, source: str, events: int) -> None:
        if source in self._limited:
            self._send(Charge(source, events))


class RemoteStorage:
    def __init__(self, send: Callable[[ToOwner], None], sighted: set[str]) -> None:
        self._send, self._sighted = send, sighted
        self._tickets = count()
        self._waiting: dict[int, tuple[Request, asyncio.Future[bool]]] = {}
        self._loop = asyncio.get_running_loop()
        self.clock, self.limits = wall_clock, _RemoteLimits(send)
        self.update(Condition())

    def update(self, condition: Condition) -> None:
        self.failure, self.full = condition.failure, condition.full
        self._held = frozenset(condition.held_sources)
        self.limits.overdrawn = condition.overdrawn

    def holds(self, source: str) -> bool:
        return self.full or source in self._held

    def append(
        self,
        route: Route,
        request: Request,
        records: Records,
        keys: bytes,
        repairs: Mapping[str, int],
    ) -> asyncio.Future[bool]:
        ticket, result = next(self._tickets), self._loop.create_future()
        self._send(Append(ticket, route, request, records, keys, {**repairs}, [*self._sighted]))
        self._sighted.clear()
        self._waiting[ticket] = request, result
        return result

    def settle(self, answer: Appended) -> None:
        request, result = self._waiting.pop(answer.ticket)
        request.id = answer.request_id
        if not result.done():
            result.set_result(answer.stored)

    def count_refusal(self, code: str) -> None:
        self._send(CountRefusal(code))
