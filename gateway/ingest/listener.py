"""The public listener: aiohttp's server, with a leaner loop for each connection.

aiohttp still parses, buffers, limits and times out. What is left out is the task, request object
and response object that it builds for every request, which cost more than one event does.
"""

import asyncio
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from aiohttp import HttpVersion11, StreamReader, web
from aiohttp.helpers import set_result
from aiohttp.http import HttpProcessingError, RawRequestMessage

from gateway.ingest.replies import SUCCESS, Refusal, Reply, cors_headers, shutting_down
from gateway.ingest.routes import Routes
from gateway.logs import Throttle

_LINGER_SECONDS = 10
_MAX_CACHED_BYTES = 256


class Listener(web.Server):
    def __init__(self, routes: Routes, keepalive_timeout: float) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self.routes, self._keepalive_timeout = routes, keepalive_timeout
        self.throttle = Throttle()

    def __call__(self) -> web.RequestHandler:
        return _Connection(
            self,
            loop=self._loop,
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,  # aiohttp would take a cut gzip stream for a shorter body
            keepalive_timeout=self._keepalive_timeout,
            max_line_size=32768,  # a pixel's event is in its address
            max_field_size=32768,  # on a shop's own domain, browsers add all its cookies
        )


class _Connection(web.RequestHandler):
    _manager: Listener | None
    _parser: Any
    _body: StreamReader | None = None  # the last one that had to be waited for
    _peer = ""
    _sleeper: asyncio.Future[None]  # what `_waiter` was, while a pool has the request
    _outcome: bool | None = None  # of that, where the task is to answer: whether it was stored

    def data_received(self, data: bytes) -> None:
        """A small request that came whole is pooled and answered without waking the task."""
        waiter, self._waiter = self._waiter, None
        super().data_received(data)
        if waiter and self._messages and not waiter.done():
            if self._pool():
                self._sleeper = waiter  # without a `_waiter`, aiohttp takes it for busy
                return
            waiter.set_result(None)
        self._waiter = waiter

    def _pool(self) -> bool:
        request, body = self._messages[0]
        if not (isinstance(request, RawRequestMessage) and body.is_eof() and body.total_bytes):
            return False
        if request.should_close or self._upgraded or len(body._buffer) != 1 or not self._manager:
            return False
        return self._manager.routes.pool(request, body._buffer[0], self._peer, self._settle)

    def _settle(self, is_stored: bool) -> None:
        if is_stored and not self._force_close and self._keepalive and not self._paused:
            self._reply(self._next()[0], SUCCESS, is_last=False)
        else:
            self._outcome = is_stored
        self._waiter = self._sleeper
        if self._messages:
            set_result(self._waiter, None)

    async def start(self) -> None:
        try:
            if listener := self._manager:
                self._peer = self.peername[0] if self.peername else ""
                await self._serve(listener)
        finally:
            self.force_close()

    async def _serve(self, listener: Listener) -> None:
        while not self._force_close:
            if not self._messages:
                self._waiter = self._loop.create_future()
                await self._waiter
                self._waiter = None
            request, body = self._next()
            if not isinstance(request, RawRequestMessage):
                refusal = Refusal(400, "invalid_http", "this is not a valid HTTP request")
                self._write(_render(listener.routes.refuse(refusal), None, "close"))
                return
            reply = await self._answer(listener, request, body)
            last = request.should_close or self._upgraded or not (self._keepalive and body.is_eof())
            self._reply(request, reply, last)
            if last:
                if reply.status != 408:
                    await _linger(body)
                return
            if self._paused:
                with suppress(ConnectionError):
                    await self._drain_helper()

    def _next(self) -> tuple[Any, StreamReader]:
        message = self._messages.popleft()
        if self._parser is not None:
            self._parser.message_consumed()
        if self._buffer_paused and len(self._messages) <= self._msg_queue_resume_size:
            self._resume_reading_if_drained()
        return message

    async def _answer(
        self, listener: Listener, request: RawRequestMessage, body: StreamReader
    ) -> Reply:
        pooled, self._outcome = self._outcome, None
        if pooled:
            return SUCCESS
        if not body.is_eof():
            self._body = body
            if request.headers.get("Expect", "").lower() == "100-continue":
                self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
        try:
            return await listener.routes.answer(request, body, self._peer, pooled is None)
        except Exception as error:
            listener.throttle.warn("crash", "a request crashed", exc_info=error)
            return listener.routes.refuse(Refusal(500, "internal_error", "the gateway failed"))

    def _reply(self, request: RawRequestMessage, reply: Reply, is_last: bool) -> None:
        connection = (
            "close" if is_last else "" if request.version == HttpVersion11 else "keep-alive"
        )
        origin = request.headers.get("Origin")
        small = len(reply.body) + len(origin or "") <= _MAX_CACHED_BYTES
        text = (_render_again if small else _render)(reply, origin, connection)
        self._write(text.removesuffix(reply.body) if request.method == "HEAD" else text)
        self._next_keepalive_close_time = closes = self._loop.time() + self._keepalive_timeout
        if self._keepalive_handle is None and not is_last:
            self._keepalive_handle = self._loop.call_at(closes, self._process_keepalive)

    def _write(self, text: bytes) -> None:
        if self.transport is not None and not self.transport.is_closing():
            self.transport.write(text)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._interrupt(ConnectionResetError())
        super().connection_lost(exc)

    def close(self) -> None:
        """At shutdown. A request that is half read is told to come again, not left waiting."""
        self._keepalive = False
        self._interrupt(shutting_down())
        super().close()

    def _interrupt(self, error: Exception) -> None:
        if self._body is not None and not self._body.is_eof():
            self._body.set_exception(error)


def _render(reply: Reply, origin: str | None, connection: str) -> bytes:
    """Echoed values hold no line breaks: the parser refuses a request that has any."""
    headers = [*reply.headers, *(cors_headers(origin) if origin else ())]
    if reply.status != HTTPStatus.NO_CONTENT:
        headers += ("Content-Type", reply.content_type), ("Content-Length", str(len(reply.body)))
    if connection:
        headers.append(("Connection", connection))
    lines = (f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}", *map(": ".join, headers))
    return "\r\n".join((*lines, "\r\n")).encode(errors="surrogateescape") + reply.body


_render_again = lru_cache(maxsize=256)(_render)


async def _linger(body: StreamReader) -> None:
    """Closing on unread bytes resets the connection, and the sender would miss our reply."""
    with suppress(
        Refusal, TimeoutError, ConnectionError, HttpProcessingError, web.RequestPayloadError
    ):
        async with asyncio.timeout(_LINGER_SECONDS):
            while not body.at_eof():
                await body.readany()
