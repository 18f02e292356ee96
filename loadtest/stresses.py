"""What the soak does to a gateway, and what it notes meanwhile."""

import asyncio
import errno
import itertools
import random
import re
import time
from array import array
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
import psutil
import xxhash

from loadtest import workload
from loadtest.bench import MARK, Pool
from loadtest.rig import WRITE_KEY, Gateway, Sink, basic

BATCH, SENDERS = 100, 8
PLAN = "/v2/catalog/tracking-plans/Shop"
_ID = re.compile(rb'"messageId":\s*"([^"]+)"')


def hashed(ids: Iterable[bytes]) -> Iterator[int]:
    return map(xxhash.xxh3_64_intdigest, ids)


class IdSink(Sink):
    def __init__(self) -> None:
        super().__init__()
        self.ids = array("Q")

    def take(self, body: bytes) -> None:
        self.ids.extend(hashed(_ID.findall(body)))


class Stresses:
    def __init__(self, gateway: Gateway, sink: IdSink, disk: Path) -> None:
        self.gateway, self.sink, self._disk = gateway, sink, disk
        self.acked = array("Q")
        self.done, self.surprises = Counter[str](), Counter[str]()
        self.samples: list[tuple[float, float]] = []  # megabytes of memory, and of WALs
        self._troubled = self._full = False
        self._numbers = itertools.count()

    def endless(self, pool: Pool, rate: int) -> list[Coroutine[Any, Any, None]]:
        bodies = [request.partition(b"\r\n\r\n")[2] for request, _ in pool]
        return [
            *(self._send(bodies, SENDERS * BATCH / rate) for _ in range(SENDERS)),
            self._repeat("edits", self._edit, 3),
            self._repeat("scans", self._scan, 10),
            self._repeat("lookups", self._look_up, 0.2),
            self._flap(),
        ]

    async def _send(self, bodies: list[bytes], gap: float) -> None:
        """The benchmark's batches, each sent until it is acknowledged, as an SDK would."""
        headers = {"Authorization": basic(WRITE_KEY)}
        async with aiohttp.ClientSession(self.gateway.url, headers=headers) as http:
            await asyncio.sleep(random.uniform(0, gap))
            for number in self._numbers:
                due = time.monotonic() + gap
                body = bodies[number % len(bodies)].replace(MARK.encode(), b"%08x" % number)
                while not await self._post(http, body):
                    await asyncio.sleep(0.5)
                self.acked.extend(hashed(_ID.findall(body)))
                await asyncio.sleep(due - time.monotonic())

    async def _post(self, http: aiohttp.ClientSession, body: bytes) -> bool:
        was_troubled = self._troubled
        try:
            async with http.post("/v1/batch", data=body) as reply:
                await reply.read()
        except aiohttp.ClientError as error:
            self._note(f"batch: {type(error).__name__}", was_troubled)
            return False
        if reply.status not in (200, 429, 503):
            self.surprises[f"batch: {reply.status}"] += 1
        elif reply.status != 200:
            self.done["503s on a full disk" if self._full else "other refusals"] += 1
        return reply.status == 200

    def _note(self, failure: str, was_troubled: bool) -> None:
        if not (was_troubled or self._troubled):
            self.surprises[failure] += 1

    async def _repeat(
        self, what: str, work: Callable[[aiohttp.ClientSession], Awaitable[None]], gap: float
    ) -> None:
        while True:
            was_troubled = self._troubled
            try:
                async with self.gateway.admin() as admin:
                    await work(admin)
                self.done[what] += 1
            except aiohttp.ClientResponseError as error:
                self._note(f"{what}: {error.status}", was_troubled and error.status != 500)
            except (aiohttp.ClientError, JobFailed) as error:
                self._note(f"{what}: {type(error).__name__}", was_troubled)
            await asyncio.sleep(gap)

    async def _edit(self, admin: aiohttp.ClientSession) -> None:
        event = (await _call(admin, "GET", f"{PLAN}/events"))["data"][0]
        [section] = event["rules"]["properties"].values()
        if not section["properties"].pop("added", None):
            section["properties"]["added"] = workload.TEXT
        await _call(admin, "PATCH", f"{PLAN}/events", event)

    async def _scan(self, admin: aiohttp.ClientSession) -> None:
        path, more = random.choice(
            [("/v2/acceptance", {}), ("/v2/backtests", {"settings": {"mode": "strict"}})]
        )
        job = await _call(admin, "POST", path, {"source": "shop", "since": "1m"} | more)
        while not job["finishedAt"]:
            job = await _call(admin, "GET", f"/v2/jobs/{job['id']}?wait=1")
        if job["status"] != "done":
            raise JobFailed

    async def _look_up(self, admin: aiohttp.ClientSession) -> None:
        found = await _call(admin, "GET", f"/v2/entities/user?prefix=user-{random.randrange(100)}")
        for user in found["values"][:3]:
            async with admin.get(f"/v2/entities/user/{user}") as reply:
                if reply.status != 404:  # it may have been evicted since
                    reply.raise_for_status()

    async def _flap(self) -> None:
        while True:
            await asyncio.sleep(random.uniform(5, 20))
            self.sink.status = random.choice((429, 500, 503))
            self.done["outages"] += 1
            await asyncio.sleep(random.uniform(1, 6))
            self.sink.status = 200

    async def mishaps(self, seconds: float) -> None:
        """Takes `seconds`: kills and a full disk in the first half, then samples."""
        start, kills = time.monotonic(), max(1, round(seconds / 200))
        for _ in range(kills):
            await asyncio.sleep(seconds / 4 / kills * random.uniform(0.5, 1))
            self._troubled = True
            await self._restart()
            self._troubled = False
        await self._fill_disk(min(60, seconds / 8))
        await asyncio.sleep(start + seconds / 2 - time.monotonic())
        while time.monotonic() < start + seconds or len(self.samples) < 30:
            assert self.gateway.process.poll() is None, "the gateway has stopped by itself"
            with suppress(psutil.NoSuchProcess, FileNotFoundError):  # a scan has just ended
                wals = sum(file.stat().st_size for file in self._disk.glob("data/*-wal"))
                self.samples.append((self.gateway.resident_mb(), wals / 1e6))
            await asyncio.sleep(0.5)

    async def _restart(self) -> None:
        assert self.gateway.process.poll() is None, "the gateway has stopped by itself"
        self.gateway.kill()
        self.done["kills"] += 1
        await self.gateway.__aenter__()

    async def _fill_disk(self, seconds: float) -> None:
        """Takes every byte, also those that the gateway frees, and restarts it meanwhile."""
        self._troubled = self._full = True
        ballast = self._disk / "ballast"
        filling = asyncio.create_task(_keep_full(ballast))
        await asyncio.sleep(seconds)
        restarting = asyncio.create_task(self._restart())
        await asyncio.sleep(min(10, seconds))
        filling.cancel()
        with suppress(asyncio.CancelledError):
            await filling
        ballast.unlink()
        self._full = False
        await restarting
        await asyncio.sleep(3)  # the index and the audit try again every two seconds
        self._troubled = False


class JobFailed(Exception):
    pass


async def _call(admin: aiohttp.ClientSession, method: str, path: str, body: object = None) -> Any:
    async with admin.request(method, path, json=body, raise_for_status=True) as reply:
        return await reply.json()


async def _keep_full(ballast: Path) -> None:
    block = random.randbytes(1 << 20)  # zeros would not fill a file system that compresses
    with ballast.open("wb", buffering=0) as file:
        while True:
            try:
                for _ in range(16):
                    file.write(block)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            await asyncio.sleep(0.01)
