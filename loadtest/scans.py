"""Measures scans, replay, erasure and metrics queries: python -m loadtest.scans [EVENTS]"""

import asyncio
import base64
import json
import statistics
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import connect

import aiohttp
import psutil
import uvloop

from gateway.store.audit import DAY, HOUR
from loadtest import workload
from loadtest.bench import drive, requests
from loadtest.entities import BATCH, Load, get
from loadtest.rig import Gateway, Sink

RECENT = {"source": "shop", "since": "1d"}


async def run_job(gateway: Gateway, path: str, body: dict) -> tuple[int, float, float]:
    """Its events, its seconds from start to result, and its child's most resident megabytes."""
    server, memory, started = psutil.Process(gateway.process.pid), 0.0, time.monotonic()
    async with gateway.admin() as admin:
        job = await (await admin.post(path, json=body, raise_for_status=True)).json()
        while not job["finishedAt"]:
            job = await get(admin, f"/v2/jobs/{job['id']}?wait=0.2")
            with suppress(psutil.Error):
                memory = max([memory, *(c.memory_info().rss / 1e6 for c in server.children())])
    if job["status"] != "done":
        raise SystemExit(job["verdict"])
    return job["total"], time.monotonic() - started, memory


async def time_job(gateway: Gateway, what: str, path: str, body: dict) -> None:
    events, seconds, memory = await run_job(gateway, path, body)
    print(
        f"{what}: {events:,} events, {events / seconds:,.0f} a second, {memory:.0f} MB", flush=True
    )


def changed_plan() -> dict:
    """Every rule differs from the one in force, so that no stored verdict can be used."""
    plan = workload.plan()
    for rule in plan["events"]:
        (section,) = rule["rules"]["properties"].values()
        section["properties"]["new"] = workload.TEXT
    return plan | {"id": "tp_draft", "name": "Draft"}


async def scans(gateway: Gateway) -> None:
    text = json.dumps(changed_plan()).encode()
    async with gateway.admin() as admin:
        await admin.post("/v2/catalog/imports", data=text, raise_for_status=True)
    file = {"name": "draft.json", "content": base64.b64encode(text).decode()}
    for what, path, body in (
        ("acceptance, by the plan in force", "/v2/acceptance", {}),
        ("acceptance, by another plan", "/v2/acceptance", {"plan": "Draft"}),
        ("acceptance of users", "/v2/acceptance", {"subject": "users"}),
        ("backtest of settings", "/v2/backtests", {"settings": {"mode": "strict"}}),
        ("backtest of a plan with every rule changed", "/v2/backtests", {"file": file}),
        ("inference", "/v2/catalog/inferences", {"name": "Seen"}),
    ):
        await time_job(gateway, what, path, RECENT | body)


async def ingest_during_a_scan(load: Load, rate: float) -> None:
    scan = asyncio.create_task(run_job(load.gateway, "/v2/acceptance", RECENT | {"plan": "Draft"}))
    latencies = await drive(load.gateway.port, load.pool, 8, BATCH / rate, load.sent)
    load.sent += len(latencies)
    p99, through = statistics.quantiles(latencies, n=100)[98] * 1000, not scan.done()
    print(
        f"ingest at {rate:,.0f} a second: p99 {p99:.0f} ms; the scan lasted throughout: {through}"
    )
    await scan


async def replay(load: Load) -> None:
    async with load.gateway.admin() as admin:
        await admin.put("/v2/sources/shop/settings", json={"propagate_errors": False})
        await drive(load.gateway.port, requests(BATCH, 2, 0.8), 4, 0)
        await admin.put("/v2/sources/shop/settings", json={})
    await time_job(load.gateway, "replay", "/v2/quarantine/replay", {"source": "shop"})


def fill_month(path: Path) -> None:
    """Copies the newest hour's and day's counts into all the earlier ones."""
    with closing(connect(path)) as db, db:
        for table in ("counts", "kind_counts", "clients"):
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            shifted = ", ".join("bucket - value" if c == "bucket" else f"t.{c}" for c in columns)
            for grain, buckets in ((HOUR, 24), (DAY, 30)):
                query = f"SELECT {shifted} FROM {table} AS t, json_each(?) WHERE grain = {grain}"
                db.execute(f"REPLACE INTO {table} {query}", (str(list(range(1, buckets))),))


async def queries(folder: Path, size: int) -> None:
    """Every event of the plan comes every hour for a month, and breaks it in one way."""
    plan, admin_paths = workload.big_plan(size), ("metrics", "events", "violations", "audit")
    names = [rule["name"] for rule in plan["events"] if rule["name"]]
    events = [{"type": "track", "userId": "u", "event": n, "properties": {"x": 1}} for n in names]
    async with Sink() as sink:
        async with (gateway := Gateway(folder, sink, plan)), aiohttp.ClientSession() as http:
            body = {"batch": events, "writeKey": "test-key"}
            await http.post(f"{gateway.url}/v1/batch", json=body, raise_for_status=True)
            async with gateway.admin() as admin:
                await get(admin, "/v2/sources/shop/metrics")
        fill_month(folder / "data" / "audit.db")
        async with gateway, gateway.admin() as admin:
            for path in admin_paths:
                times = []
                for _ in range(9):
                    started = time.perf_counter()
                    found = await get(admin, f"/v2/sources/shop/{path}?period=30d")
                    times.append((time.perf_counter() - started) * 1000)
                told = f"{statistics.median(times):.0f} ms (total {found['total']:,})"
                print(f"{path} over 30 days, {size:,} planned events: {told}", flush=True)


async def main(events: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for size in (300, 3000):
            (folder := Path(scratch, str(size))).mkdir()
            await queries(folder, size)
        async with Sink() as sink:
            gateway = Gateway(Path(scratch), sink, workload.plan())
            load = Load(gateway, sink, requests(BATCH, 1, 0.05))
            async with gateway:
                await load.run(events // 10)
                await time_job(gateway, "acceptance of a tenth", "/v2/acceptance", RECENT)
                micros = await load.run(events - load.sent * BATCH)
                await scans(gateway)
                await ingest_during_a_scan(load, 0.5e6 / micros)
                _, seconds, _ = await run_job(gateway, "/v2/erasures", {"user": "user-77"})
                print(f"erasing a user from {load.sent * BATCH:,} events: {seconds:.1f} s")
                await replay(load)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else 1_500_000))
