"""Messages over one end of a socket pair, decoded straight from the buffer that they arrive in."""

import asyncio
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar, cast

import msgspec

T = TypeVar("T")

_LENGTH = struct.Struct("<I")
_BUFFER_BYTES = 2 << 20
_encode = msgspec.msgpack.Encoder().encode


class Channel(asyncio.BufferedProtocol, Generic[T]):
    def __init__(self, shape: Any, receive: Callable[[T], None], lost: Callable[[], None]) -> None:
        self._decode = msgspec.msgpack.Decoder(shape).decode
        self._receive, self._lost = receive, lost
        self._buffer = self._usual = memoryview(bytearray(_BUFFER_BYTES))
        self._filled = 0
        self._transport: asyncio.Transport | None = None

    async def connect(self, end: socket.socket) -> None:
        with suppress(OSError):  # some systems refuse a size over their limit
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=end)

    def send(self, message: msgspec.Struct) -> None:
        """What waits to be sent is bounded by the requests that a worker may hold."""
        if self._transport and not self._transport.is_closing():
            body = _encode(message)
            self._transport.writelines((_LENGTH.pack(len(body)), body))

    def close(self) -> None:
        """Once all that was sent has gone."""
        if self._transport:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._lost()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        buffer, start, filled = self._buffer, 0, self._filled + nbytes
        needed = 0
        while filled - start >= _LENGTH.size:
            size = _LENGTH.size + _LENGTH.unpack_from(buffer, start)[0]
            if start + size > filled:
                needed = size
                break
            self._receive(self._decode(buffer[start + _LENGTH.size : start + size]))
            start += size
        self._filled = filled - start
        if start or needed > len(buffer):
            self._buffer = memoryview(bytearray(needed)) if needed > _BUFFER_BYTES else self._usual
            self._buffer[: self._filled] = buffer[start:filled]
