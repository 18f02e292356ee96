"""The owner accepts connections and hands them to its workers in turn.

Workers that shared the socket would not share the load: whichever wakes first takes a whole burst,
and keeps it for as long as the connections live.
"""

import asyncio
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from gateway.config.units import Address
from gateway.ingest.front import BACKLOG
from gateway.logs import Throttle

_MAX_UNTAKEN = 32  # for each worker; further connections wait in the kernel's backlog
_RETRY_SECONDS = 0.1


class Door:
    def __init__(self) -> None:
        self._sockets: list[socket.socket] = []
        # By the line to each worker, next in turn first. A connection is kept until the worker
        # says that it has it, so that another can serve it if that one dies.
        self._untaken: dict[socket.socket, deque[socket.socket]] = {}
        self._waiting: deque[socket.socket] = deque()
        self._accepting = self._is_open = False
        self._throttle = Throttle()
        self._loop = asyncio.get_running_loop()

    def bind(self, address: Address) -> None:
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        for family, *_, where in dict.fromkeys(found):
            self._sockets.append(socket.create_server(where, family=family, backlog=BACKLOG))
            self._sockets[-1].setblocking(False)

    def open(self) -> None:
        self._is_open = True
        self._hand_out()

    def close(self) -> None:
        self._is_open = False
        self._set_accepting(False)
        for line in list(self._untaken):
            self._drop(line)
        for each in (*self._sockets, *self._waiting):
            each.close()
        self._sockets.clear()
        self._waiting.clear()

    def add(self, line: socket.socket) -> None:
        """Serve a worker until it closes its end."""
        line.setblocking(False)
        self._untaken[line] = deque()
        self._loop.add_reader(line.fileno(), self._hear, line)
        self._hand_out()

    def _drop(self, line: socket.socket) -> None:
        self._loop.remove_reader(line.fileno())
        self._waiting += self._untaken.pop(line)
        line.close()

    def _hear(self, line: socket.socket) -> None:
        try:
            taken = line.recv(_MAX_UNTAKEN)
        except BlockingIOError:
            return
        except OSError:
            taken = b""
        for _ in taken:
            self._untaken[line].popleft().close()
        if not taken:
            self._drop(line)
        self._hand_out()

    def _accept(self, listening: socket.socket) -> None:
        for _ in range(_MAX_UNTAKEN):
            try:
                self._waiting.append(listening.accept()[0])
            except (BlockingIOError, ConnectionAbortedError):
                break
            except OSError as error:
                self._throttle.warn("accept", "cannot accept connections", cause=error.strerror)
                self._rest()
                return
        self._hand_out()

    def _hand_out(self) -> None:
        untaken = self._untaken
        lines = list(untaken)
        while self._waiting and lines:
            line = min(lines, key=lambda line: len(untaken[line]))
            if len(untaken[line]) >= _MAX_UNTAKEN:
                break
            lines.remove(line)
            try:
                socket.send_fds(line, [b"."], [self._waiting[0].fileno()])
            except OSError:  # if its worker is gone, `_hear` is about to find out
                if not lines:
                    self._rest()
                    return
                continue
            untaken[line].append(self._waiting.popleft())
            untaken[line] = untaken.pop(line)
            lines.append(line)
        self._set_accepting(self._is_open and bool(untaken) and not self._waiting)

    def _rest(self) -> None:
        self._set_accepting(False)
        self._loop.call_later(_RETRY_SECONDS, self._hand_out)

    def _set_accepting(self, accepting: bool) -> None:
        if accepting != self._accepting:
            self._accepting = accepting
            for listening in self._sockets:
                if accepting:
                    self._loop.add_reader(listening.fileno(), self._accept, listening)
                else:
                    self._loop.remove_reader(listening.fileno())


async def take_connections(line: socket.socket, serve: Callable[[], asyncio.Protocol]) -> None:
    """A worker's side. Runs until it is cancelled, or the door closes."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    line.setblocking(False)
    loop.add_reader(line.fileno(), readable.set)
    try:
        while True:
            try:
                sign, descriptors, *_ = socket.recv_fds(line, 1, 1)
                if not sign:
                    return
                line.send(sign)
            except BlockingIOError:
                readable.clear()
                await readable.wait()
                continue
            except ConnectionError:
                return
            for descriptor in descriptors:  # there is none if this process may open no more
                with suppress(OSError):  # the client has left already
                    await loop.connect_accepted_socket(serve, socket.socket(fileno=descriptor))
    finally:
        loop.remove_reader(line.fileno())
        line.close()
