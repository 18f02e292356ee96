"""A worker process: serves the connections that it is handed, and stores through the owner."""

import asyncio
import ctypes
import os
import pickle
import signal
import socket
import sys
from contextlib import AsyncExitStack

import uvloop

from gateway import logs, tuning
from gateway.catalog import links
from gateway.catalog.plans import compile_some
from gateway.catalog.replica import Replica
from gateway.ingest.front import Front
from gateway.logs import log
from gateway.workers.channel import Channel
from gateway.workers.door import take_connections
from gateway.workers.messages import Appended, Condition, Configure, Done, Ping, ToWorker
from gateway.workers.remote import RemoteStorage

_PR_SET_PDEATHSIG = 1


class _Worker:
    def __init__(self) -> None:
        self._channel = Channel[ToWorker](ToWorker, self._receive, _leave)
        self._catalog = Replica()
        self._storage = RemoteStorage(self._channel.send, self._catalog.sighted)
        self._orders: asyncio.Queue[Configure | Ping] = asyncio.Queue()

    async def run(self, end: socket.socket, line: socket.socket) -> None:
        await self._channel.connect(end)
        first = await self._orders.get()
        assert isinstance(first, Configure)
        front = await self._configure(first, None)
        tuning.settle()
        async with asyncio.TaskGroup() as group, AsyncExitStack() as stack:
            stack.callback(group.create_task(self._obey_forever(front)).cancel)
            await front.open(stack)
            taking = group.create_task(take_connections(line, front.listener))
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, taking.cancel)
            self._channel.send(Done())
            await asyncio.wait([taking])
        self._channel.close()
        await asyncio.Event().wait()  # for `_leave`

    def _receive(self, message: ToWorker) -> None:
        if isinstance(message, Appended):
            self._storage.settle(message)
        elif isinstance(message, Condition):
            self._storage.update(message)
        else:
            self._orders.put_nowait(message)

    async def _obey_forever(self, front: Front) -> None:
        while True:
            if isinstance(order := await self._orders.get(), Configure):
                await self._configure(order, front)
            self._channel.send(Done())

    async def _configure(self, order: Configure, front: Front | None) -> Front:
        setup, changes = pickle.loads(order.pickled)
        logs.configure(setup.config.log_level)
        self._catalog.apply(changes)
        enforcements = {n: links.enforcement(self._catalog, n) for n in setup.config.sources}
        plans = [given.validator.plan for given in enforcements.values() if given.validator]
        await compile_some(rule for plan in plans for rule in plan.rules)
        front = front or Front(self._storage, setup)
        await front.configure(setup, enforcements)
        return front


def _leave() -> None:
    """Without the owner, nothing can be stored. Senders retry what was not answered."""
    os._exit(0)


def _main() -> None:
    for number in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to the whole group
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":  # for a worker that is too stuck to see its channel close
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    logs.configure("info")
    end, line = (socket.socket(fileno=int(number)) for number in sys.argv[1:])

    async def run() -> None:
        try:
            await _Worker().run(end, line)
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            log.error("a worker stopped on an internal error", exc_info=cause)
            os._exit(1)

    uvloop.run(run())


if __name__ == "__main__":
    _main()
