"""Times the console's pages, and what live views cost: python -m loadtest.console [EVENTS]"""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
from collections import defaultdict
from html import unescape
from pathlib import Path

import aiohttp
import uvloop
from yarl import URL

from loadtest import workload
from loadtest.bench import requests
from loadtest.crawler import browser, crawl
from loadtest.entities import BATCH, Load, get
from loadtest.rig import ADMIN_TOKEN, Gateway, Sink

VIEWS = 20
REPEATS = 5


async def add_reports(gateway: Gateway) -> None:
    """So that there are results to draw."""
    scope = {"source": "shop", "since": "1h", "until": "now"}
    strict = {"source": "shop", "settings": {"mode": "strict"}}
    async with gateway.admin() as admin:
        for path, body in (("/v2/acceptance", scope), ("/v2/backtests", strict)):
            job = await (await admin.post(path, json=body, raise_for_status=True)).json()
            while not job["finishedAt"]:
                job = await get(admin, f"/v2/jobs/{job['id']}?wait=20")


async def time_pages(http: aiohttp.ClientSession, start: str) -> None:
    """The worst includes each page's first visit, when nothing is cached."""
    times, started = defaultdict(list), time.perf_counter()
    async for page in crawl(http, start):
        if page.status != 200:
            raise SystemExit(f"{page.url} answered {page.status}")
        for _ in range(REPEATS if page.text else 0):
            times[page.url.path].append((time.perf_counter() - started) * 1000)
            started = time.perf_counter()
            await (await http.get(page.url)).read()
        started = time.perf_counter()
    print(f"{'Page':24}{'Median':>10}{'Worst':>10}")
    for path, some in sorted(times.items()):
        print(f"{path:24}{statistics.median(some):7.0f} ms{max(some):7.0f} ms")


async def watch(http: aiohttp.ClientSession, url: URL) -> None:
    """Polls as the page's script does."""
    while True:
        text = await (await http.get(url, raise_for_status=True)).text()
        if source := re.search(r'data-from="([^"]+)"', text):
            url = url.join(URL(unescape(source[1]), encoded=True))
        await asyncio.sleep(int(re.search(r'data-poll="(\d+)"', text)[1]) / 1000)


async def time_ingest(load: Load, http: aiohttp.ClientSession, events: int) -> None:
    live, results = URL(f"{load.gateway.admin_url}/source/live?source=shop"), defaultdict(list)
    for views in (0, VIEWS) * 3:
        async with asyncio.TaskGroup() as group:
            watchers = [group.create_task(watch(http, live)) for _ in range(views)]
            results[views].append(await load.run(events))
            for watcher in watchers:
                watcher.cancel()
    for views, micros in results.items():
        print(f"ingest with {views} live views: {statistics.median(micros):.1f} µs an event")


async def main(events: int, plan_size: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        async with Sink() as sink, browser() as http:
            gateway = Gateway(Path(scratch), sink, workload.big_plan(plan_size))
            load = Load(gateway, sink, requests(BATCH, 1, 0.05))
            async with gateway:
                await load.run(events // 50)
                await add_reports(gateway)
                await load.run(events - load.sent * BATCH)
                print(f"{gateway.resident_mb():.0f} MB resident")
                print(f"{load.sent * BATCH:,} stored events, and a plan of {plan_size:,}")
                await time_pages(http, f"{gateway.admin_url}/sign-in?token={ADMIN_TOKEN}")
                await time_ingest(load, http, min(events, 200_000))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="?", type=int, default=10_000_000)
    parser.add_argument("--plan-size", type=int, default=3000)
    uvloop.run(main(**vars(parser.parse_args())))
