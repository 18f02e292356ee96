"""What webhooks and relays share: a connection pool, a POST, and the meaning of its answer."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime

import aiohttp
from aiohttp.http import HttpProcessingError
from isal import igzip
from multidict import CIMultiDict

from gateway.config.model import HttpConfig
from gateway.delivery.destination import Answer, Checked, Delivered, Failed, Refused, Unavailable

EMPTY_BATCH = b'{"batch":[]}'
_MAX_RETRY_AFTER = 3600
_MAX_REPLY_BYTES = 1 << 20
_REPLY_SECONDS = 1


def classify(status: int, retry_after: float) -> Answer:
    reason = f"HTTP {status}"
    if 200 <= status < 300:
        return Delivered()
    if status >= 500:
        return Failed(reason, retry_after, likely_outage=status in (502, 503, 504))
    if status < 400 or status in (401, 403, 404, 408, 429):
        return Unavailable(reason, retry_after)
    return Refused(reason)


def judge_empty_batch(answer: Answer) -> Checked:
    if isinstance(answer, Delivered):
        return Checked(True, "it took an empty batch")
    if answer.reason in ("HTTP 400", "HTTP 422"):  # about the body, so the rest was in order
        return Checked(True, f"reached it; an empty batch gets {answer.reason}")
    return Checked(False, answer.reason)


def parse_retry_after(header: str, now: float) -> float:
    try:
        seconds = (
            int(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - now
        )
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), _MAX_RETRY_AFTER)


def batch_body(chunks: Sequence[bytes | bytearray]) -> bytes:
    *parts, last = [chunk.replace(b"\n", b",") for chunk in chunks]
    return b"".join([b'{"batch":[', *parts, memoryview(last)[:-1], b"]}"])


class Poster:
    def __init__(self, config: HttpConfig) -> None:
        self._gzip = config.gzip
        headers = CIMultiDict(
            {"Content-Type": "application/json", "User-Agent": "tracking-plan-gateway"}
        )
        headers.update(config.headers)
        if config.gzip:
            headers["Content-Encoding"] = "gzip"
        # Its own pool, so that a destination that hangs holds nobody else's connections.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=headers,
            timeout=aiohttp.ClientTimeout(total=config.timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )

    async def post(self, url: str, body: bytes, headers: dict[str, str]) -> Answer:
        data = igzip.compress(body, 1, mtime=0) if self._gzip else body
        return await self._request("POST", url, data, headers)

    async def reach(self, url: str) -> Checked:
        """Without a POST. A route that takes only POSTs may answer this with almost anything."""
        answer = await self._request("HEAD", url, None, {})
        if isinstance(answer, Delivered | Refused) or answer.reason in ("HTTP 404", "HTTP 501"):
            return Checked(True, "reached it with a HEAD request")
        return Checked(False, answer.reason)

    async def _request(
        self, method: str, url: str, data: bytes | None, headers: dict[str, str]
    ) -> Answer:
        try:
            async with self._session.request(
                method, url, data=data, headers=headers, allow_redirects=False
            ) as reply:
                await _skip_body(reply)
                wait = reply.headers.get("Retry-After")
                return classify(reply.status, parse_retry_after(wait, time.time()) if wait else 0)
        except (aiohttp.ClientError, OSError) as error:
            return Unavailable(type(error).__name__)  # its message may hold a secret address

    async def close(self) -> None:
        await self._session.close()


async def _skip_body(reply: aiohttp.ClientResponse) -> None:
    """Read to the end, so that the connection can be used again. The status stands regardless."""
    body = reply.content
    if not body.is_eof():
        with suppress(aiohttp.ClientError, HttpProcessingError, OSError):
            async with asyncio.timeout(_REPLY_SECONDS):
                while not body.at_eof() and body.total_bytes < _MAX_REPLY_BYTES:
                    await body.readany()
