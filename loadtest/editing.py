"""Times plan management while 15,000 events a second arrive: python -m loadtest.editing [FILE...]

Each file, or else a generated plan of 300 events and one of 3,000, is imported, linked and edited.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import aiohttp
import uvloop

from loadtest import workload
from loadtest.bench import Pool, drive, requests
from loadtest.rig import ADMIN_TOKEN, Gateway, Sink

BATCH, RATE = 100, 15_000
PLAN = "/v2/catalog/tracking-plans/Big"


async def manage(http: aiohttp.ClientSession, file: bytes) -> None:
    async def timed(what: str, method: str, path: str, **options: Any) -> bytes:
        started = time.monotonic()
        async with http.request(method, path, **options) as reply:
            body = await reply.read()
        print(f"  {what}: {(time.monotonic() - started) * 1000:,.0f} ms")
        return body

    await timed("import", "POST", "/v2/catalog/imports?name=Big", data=file)
    await timed("link", "PUT", "/v2/sources/shop/plan", json={"plan": "Big"})
    event = json.loads(await timed("list events", "GET", f"{PLAN}/events"))["data"][0]
    event["rules"]["properties"]["properties"]["properties"]["added"] = workload.TEXT
    await timed("edit one event", "PATCH", f"{PLAN}/events", json=event)
    found = json.loads(await timed("search", "GET", "/v2/catalog/properties?search=name"))["data"]
    shared = f"/v2/catalog/properties/{found[0]['id']}"
    await timed("find a property's uses", "GET", f"{shared}/usage")
    await timed("edit a shared property", "PUT", shared, json={"description": "Changed"})
    await timed("diff", "GET", f"{PLAN}/diff")
    await timed("lint", "GET", f"{PLAN}/lint")
    await timed("import again", "POST", "/v2/catalog/imports?name=Big", data=file)
    for form in ("yaml", "xlsx"):
        await timed(f"export as {form}", "GET", f"{PLAN}/export?format={form}")


async def measure(folder: Path, pool: Pool, file: bytes) -> None:
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    async with (
        Sink() as sink,
        Gateway(folder, sink, workload.plan()) as gateway,
        aiohttp.ClientSession(gateway.admin_url, headers=headers, raise_for_status=True) as http,
    ):
        managing, latencies = asyncio.create_task(manage(http, file)), list[float]()
        while not managing.done():
            latencies += await drive(gateway.port, pool, 2, BATCH / RATE, len(latencies))
        await managing
        p99 = statistics.quantiles(latencies, n=100)[98]
        print(f"  ingest meanwhile: p99 {p99 * 1000:.0f} ms, worst {max(latencies) * 1000:.0f} ms")
        gateway.kill()
        started = time.monotonic()
        await gateway.__aenter__()
        print(f"  restart: {(time.monotonic() - started) * 1000:,.0f} ms")


async def main() -> None:
    pool = requests(BATCH, 1, 0.05)
    files = {Path(name).name: Path(name).read_bytes() for name in sys.argv[1:]}
    sizes = {f"{n:,} events": json.dumps(workload.big_plan(n)).encode() for n in (300, 3000)}
    for name, file in (files or sizes).items():
        print(name)
        with tempfile.TemporaryDirectory() as scratch:
            await measure(Path(scratch), pool, file)


if __name__ == "__main__":
    uvloop.run(main())
