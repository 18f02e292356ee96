"""Reads and inflates request bodies, within limits of size, time and memory."""

import asyncio

from aiohttp import StreamReader
from aiohttp.http import HttpProcessingError
from aiohttp.web import RequestPayloadError
from isal import isal_zlib

from gateway.events.limits import MAX_REQUEST_BYTES
from gateway.ingest.replies import Refusal, overloaded

_MAX_BUFFERED = 64 << 20  # in all the bodies that are still arriving
_ALWAYS_ALLOWED = 1 << 20  # so that a few stalled giants cannot lock ordinary batches out
_SLOWEST_BYTES_PER_SECOND = 4096
_GZIP = 31


def _too_large() -> Refusal:
    return Refusal(413, "too_large", "the body is over 10 MiB; send smaller batches")


class BodyReader:
    def __init__(self) -> None:
        self.timeout = 10.0
        self._buffered = 0

    async def read(self, stream: StreamReader, declared: str) -> bytes:
        """The body may pause for `timeout`, and has that long plus a second for each 4 KB."""
        if declared and int(declared) > MAX_REQUEST_BYTES:
            raise _too_large()
        clock = asyncio.get_running_loop().time
        chunks, size, started = [], 0, clock()
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                while not stream.at_eof():
                    chunks.append(chunk := await stream.readany())
                    size += len(chunk)
                    self._buffered += len(chunk)
                    if size > MAX_REQUEST_BYTES:
                        raise _too_large()
                    if self._buffered > _MAX_BUFFERED * (1 if size > _ALWAYS_ALLOWED else 2):
                        raise overloaded()
                    if not stream.at_eof():
                        earned = started + size / _SLOWEST_BYTES_PER_SECOND
                        deadline.reschedule(min(clock(), earned) + self.timeout)
        except TimeoutError:
            raise Refusal(408, "timeout", "the body did not arrive in time") from None
        except (ConnectionError, HttpProcessingError, RequestPayloadError):
            raise Refusal(400, "incomplete", "the body was cut short") from None
        finally:
            self._buffered -= size
        return b"".join(chunks)


def inflate(body: bytes, encoding: str) -> bytes:
    encoding = encoding.strip().lower()
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip"):
        raise Refusal(415, "unsupported_encoding", "send the body plain, or with gzip")
    parts, room = [], MAX_REQUEST_BYTES
    for _ in range(64):  # a gzip stream may have several members
        inflater = isal_zlib.decompressobj(_GZIP)
        try:
            parts.append(inflater.decompress(body, room + 1))
        except isal_zlib.error:  # type: ignore[misc]
            break
        if (room := room - len(parts[-1])) < 0:
            raise _too_large()
        if not inflater.eof:
            break
        if not (body := inflater.unused_data):
            return b"".join(parts)
    raise Refusal(400, "invalid_gzip", "the body is labelled gzip, but is not whole gzip")
