"""Keeps the pages that refresh themselves to a sliver of the processor, however many are open."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable

from aiohttp import web

_SHARE = 0.01
_FRESH_SECONDS = 1
_LONGEST_REST = 3


class Polls:
    """They take turns, with a rest after each, and those that ask the same share an answer."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._rested = 0.0
        self._answers: dict[Hashable, tuple[float, bytes]] = {}

    async def answer(
        self, key: Hashable, draw: Callable[[], Awaitable[web.Response]]
    ) -> web.Response:
        async with self._turn:
            now = time.monotonic()
            self._answers = {k: one for k, one in self._answers.items() if one[0] > now}
            if key not in self._answers:
                await asyncio.sleep(self._rested - now)
                began = time.process_time()
                body = (await draw()).body
                assert isinstance(body, bytes)
                rest = min((time.process_time() - began) / _SHARE, _LONGEST_REST)
                self._rested = (now := time.monotonic()) + rest
                self._answers[key] = now + max(rest, _FRESH_SECONDS), body
            return web.Response(
                body=self._answers[key][1], content_type="text/html", charset="utf-8"
            )
