"""One worker process, as the owner sees it."""

import asyncio
import pickle
import socket
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from gateway.catalog.replica import Feed
from gateway.catalog.state import Catalog
from gateway.config.load import Setup
from gateway.ingest.storage import LocalStorage
from gateway.logs import log
from gateway.store.blocks import Request
from gateway.workers.channel import Channel
from gateway.workers.messages import (
    Append,
    Appended,
    Charge,
    Condition,
    Configure,
    CountRefusal,
    Ping,
    ToOwner,
)

_PATIENCE_SECONDS = 30


class Child:
    process: asyncio.subprocess.Process

    def __init__(
        self, storage: LocalStorage, catalog: Catalog, tell_all: Callable[[], None]
    ) -> None:
        self._tell_all = tell_all
        self._storage, self._sight, self._feed = storage, catalog.sight, Feed(catalog)
        self._channel = Channel[ToOwner](ToOwner, self._receive, self._lost)
        self._answers: deque[asyncio.Future[bool]] = deque()
        self._condition = Condition()
        self._is_gone = False

    async def start(self) -> socket.socket:
        """Returns the line that it takes connections from."""
        (end, its_end), (line, its_line) = socket.socketpair(), socket.socketpair()
        with its_end, its_line:
            descriptors = its_end.fileno(), its_line.fileno()
            self.process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "gateway.workers.worker", *map(str, descriptors)),
                stdin=asyncio.subprocess.DEVNULL,
                pass_fds=descriptors,
            )
        await self._channel.connect(end)
        return line

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()

    def configure(self, setup: Setup) -> asyncio.Future[bool]:
        """Call with the catalog's lock. True once it is enforced; False once the worker is gone."""
        self.tell_condition()
        return self._order(Configure(pickle.dumps((setup, self._feed.changes()))))

    def ping(self) -> None:
        if not self._answers:
            self._order(Ping())

    def tell_condition(self) -> None:
        storage = self._storage
        condition = Condition(
            storage.failure, storage.full, storage.held_sources, storage.limits.overdrawn()
        )
        if condition != self._condition:
            self._condition = condition
            self._channel.send(condition)

    def _order(self, order: Configure | Ping) -> asyncio.Future[bool]:
        loop = asyncio.get_running_loop()
        answer = loop.create_future()
        if self._is_gone:
            answer.set_result(False)
            return answer
        self._channel.send(order)
        self._answers.append(answer)
        deadline = loop.call_later(_PATIENCE_SECONDS, self._give_up)
        answer.add_done_callback(lambda _: deadline.cancel())
        return asyncio.shield(answer)

    def _give_up(self) -> None:
        log.error("a worker does not answer, and is killed", pid=self.process.pid)
        self.kill()

    def _receive(self, message: ToOwner) -> None:
        if isinstance(message, Append):
            for name in message.sighted:
                self._sight(name)
            stored = self._storage.append(
                message.route, message.request, message.records, message.keys, message.repairs
            )
            stored.add_done_callback(partial(self._answer, message.ticket, message.request))
        elif isinstance(message, Charge):
            self._storage.limits.charge(message.source, message.events)
            if self._storage.limits.wait(message.source):
                self._tell_all()
        elif isinstance(message, CountRefusal):
            self._storage.count_refusal(message.code)
        else:
            self._answers.popleft().set_result(True)

    def _answer(self, ticket: int, request: Request, stored: asyncio.Future[bool]) -> None:
        self.tell_condition()
        self._channel.send(Appended(ticket, stored.result(), request.id))

    def _lost(self) -> None:
        self._is_gone = True
        while self._answers:
            self._answers.popleft().set_result(False)
