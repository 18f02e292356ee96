"""Measures entity tracking: python -m loadtest.entities [costs] [at_scale] [busy]"""

import asyncio
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import uvloop

from loadtest import workload
from loadtest.bench import Pool, drive, requests
from loadtest.rig import WRITE_KEY, Gateway, Sink, basic, until

BATCH = 100
TRACKERS = {
    "none": {"user": {"enabled": False}},
    "the default": {},
    "and order_id": {"t": {"entity": "t", "paths": ["properties.order_id"]}},
    "and products[*].sku": {"t": {"entity": "t", "paths": ["properties.products[*].sku"]}},
    "and messageId": {"t": {"entity": "t", "paths": ["messageId"]}},
    "and order_id with criteria and a message": {
        "t": {
            "entity": "t",
            "paths": ["properties.order_id"],
            "success": [{"path": "properties.total", "op": "at_least", "value": 50}],
            "message": "{{ properties.total }} {{ properties.currency }}",
        }
    },
}


class Load:
    """Full load on a gateway that has a core to itself."""

    def __init__(self, gateway: Gateway, sink: Sink, pool: Pool) -> None:
        self.gateway, self.sink, self.pool, self.sent = gateway, sink, pool, 0
        core, *others = sorted(CORES)
        gateway.command = ["taskset", "-c", str(core), *gateway.command]
        os.sched_setaffinity(0, others or [core])

    async def run(self, events: int) -> float:
        """Returns the processor's microseconds for each, until they are delivered and indexed."""
        cpu, before = self.gateway.cpu_seconds(), self.sent
        while (self.sent - before) * BATCH < events:
            self.sent += len(await drive(self.gateway.port, self.pool, 2, 0, self.sent))
        await until(lambda: self.sink.count >= self.sent * BATCH, 120)
        async with self.gateway.admin() as admin:
            while (await get(admin, "/v2/ledger"))["entities"]["behind"]:
                await asyncio.sleep(0.1)
        return (self.gateway.cpu_seconds() - cpu) / (self.sent - before) / BATCH * 1e6


CORES = os.sched_getaffinity(0)


async def get(admin: aiohttp.ClientSession, path: str) -> dict:
    async with admin.get(path, raise_for_status=True) as reply:
        return await reply.json()


async def index_size(gateway: Gateway) -> tuple[int, int]:
    async with gateway.admin() as admin:
        entries = sum(kind["entries"] for kind in (await get(admin, "/v2/entities"))["types"])
        return entries, (await get(admin, "/v2/ledger"))["entities"]["bytes"]


async def costs(folder: Path, pool: Pool) -> None:
    results: dict[str, list[float]] = {name: [] for name in TRACKERS}
    sizes = {}
    for round_ in range(3):
        for number, (name, trackers) in enumerate(TRACKERS.items()):
            (place := folder / f"{round_}-{number}").mkdir()
            async with Sink() as sink:
                load = Load(Gateway(place, sink, workload.plan(), trackers=trackers), sink, pool)
                async with load.gateway:
                    results[name].append(await load.run(150_000))
                    entries, size = await index_size(load.gateway)
                    sizes[name] = entries / load.sent / BATCH, size / load.sent / BATCH
    for name, (entries, size) in sizes.items():
        micros = statistics.median(results[name])
        print(f"{name}: {micros:.1f} µs, {entries:.2f} entries and {size:.0f} bytes an event")


async def visible_after(gateway: Gateway, user: str) -> float:
    event = {"type": "page", "userId": user}
    async with gateway.admin() as admin, aiohttp.ClientSession() as http:
        headers = {"Authorization": basic(WRITE_KEY)}
        await http.post(f"{gateway.url}/v1/page", json=event, headers=headers)
        started = time.monotonic()
        while (await admin.get(f"/v2/entities/user/{user}")).status != 200:
            await asyncio.sleep(0.05)
        return time.monotonic() - started


async def time_calls(gateway: Gateway, what: str, paths: list[str]) -> None:
    times = []
    async with gateway.admin() as admin:
        for path in paths:
            started = time.perf_counter()
            await get(admin, f"/v2/entities/{path}")
            times.append((time.perf_counter() - started) * 1000)
    cuts = statistics.quantiles(times, n=100)
    print(f"{what}: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms")


async def add_tracker(gateway: Gateway, name: str, path: str) -> None:
    async with gateway.admin() as admin:
        started = time.monotonic()
        await admin.put(f"/v2/trackers/{name}", json={"entity": name, "paths": [path]})
        while not (fill := (await get(admin, f"/v2/trackers/{name}"))["fill"])["finished"]:
            await asyncio.sleep(0.5)
    print(f"filling {path}: {fill['total'] / (time.monotonic() - started):,.0f} events a second")


async def time_lookups(gateway: Gateway, entity: str, prefixes: list[str]) -> None:
    async with gateway.admin() as admin:
        searches = [f"{entity}?prefix={prefix}" for prefix in prefixes]
        found = [(await get(admin, f"/v2/entities/{search}"))["values"] for search in searches]
    values = [random.choice(some) for some in found if some]
    await time_calls(gateway, f"search {entity}", searches)
    await time_calls(gateway, f"look up {entity}", [f"{entity}/{value}" for value in values])


async def at_scale(folder: Path, pool: Pool) -> None:
    users = [f"user-{random.randrange(10 ** random.randint(1, 4))}" for _ in range(500)]
    async with Sink() as sink:
        load = Load(gateway := Gateway(folder, sink, workload.plan()), sink, pool)
        async with gateway:
            print(f"the first 2 million events: {await load.run(2_000_000):.1f} µs each")
            running, waits = asyncio.create_task(load.run(16_000_000)), []
            await time_lookups(gateway, "user", users[:100])
            while not running.done():
                waits.append(await visible_after(gateway, f"probe-{len(waits)}"))
                await asyncio.sleep(random.random() * 3)
            print(f"under full load (as were those), visible after {max(waits):.1f} s at most")
            print(f"the last 2 million of 20: {await load.run(2_000_000):.1f} µs each")
            entries, size = await index_size(gateway)
            print(f"{entries:,} entries, {size / entries:.0f} bytes each")
            print(f"{gateway.resident_mb():.0f} MB resident")
            await time_lookups(gateway, "user", users)
            await add_tracker(gateway, "message", "messageId")  # every value is new
            hexes = [random.randbytes(2).hex()[: random.randint(0, 4)] for _ in range(500)]
            await time_lookups(gateway, "message", hexes)


async def busy(folder: Path, pool: Pool) -> None:
    """Four entities, with over 200,000 events each."""
    trackers = {"t": {"entity": "currency", "paths": ["properties.currency"]}}
    async with Sink() as sink:
        load = Load(Gateway(folder, sink, workload.plan(), trackers=trackers), sink, pool)
        async with load.gateway:
            await load.run(1_800_000)
            await time_lookups(load.gateway, "currency", ["", "U", "EU"] * 100)


async def main() -> None:
    pool = requests(BATCH, 1, 0.05)
    for measure in (costs, at_scale, busy):
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                await measure(Path(scratch), pool)


if __name__ == "__main__":
    uvloop.run(main())
