"""How fast a backlog drains into Kafka, PostgreSQL, S3 and a webhook that takes 100 ms to answer.

    python -m loadtest.destinations [--events 500000] [kafka postgres s3 webhook]

The destination is paused while the backlog builds, and timed from its resumption until nothing is
pending. Its server shares this machine. Settings are the defaults, but for the webhook's 8 lanes.
A backlog under one batch also times `batch_wait`, which is long for S3. The last line is JSON.
"""

import argparse
import asyncio
import json
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import uvloop
from aiohttp import web

from loadtest import servers, workload
from loadtest.rig import WRITE_KEY, Gateway, Sink, basic, free_port

SERVERS = {
    "kafka": servers.kafka,
    "postgres": partial(servers.postgres, free_port),
    "s3": partial(servers.seaweed, free_port),
}
KINDS = [*SERVERS, "webhook"]
BATCH = 100
PATIENCE = 600


class SlowSink(Sink):
    async def _receive(self, request: web.Request) -> web.Response:
        response = await super()._receive(request)
        await asyncio.sleep(0.1)
        return response


async def fill(gateway: Gateway, count: int) -> None:
    traffic = [event for event, _ in workload.events(min(count, 20_000))]
    headers = {"Authorization": basic(WRITE_KEY)}
    async with aiohttp.ClientSession(gateway.url, headers=headers, raise_for_status=True) as http:
        for start in range(0, count, BATCH):
            numbers = range(start, min(count, start + BATCH))
            batch = [traffic[n % len(traffic)] | {"messageId": f"{n:036}"} for n in numbers]
            body = json.dumps({"batch": batch}, ensure_ascii=False, separators=(",", ":"))
            await (await http.post("/v1/batch", data=body.encode())).read()


async def drain(gateway: Gateway, count: int) -> dict[str, int]:
    async with gateway.admin() as admin:

        async def call(method: str, path: str) -> Any:
            reply = await admin.request(method, path, raise_for_status=True)
            return json.loads(await reply.read() or b"null")

        await call("POST", "/v2/destinations/sink/pause")
        await fill(gateway, count)
        cpu, start = gateway.cpu_seconds(), time.monotonic()
        await call("POST", "/v2/destinations/sink/resume")
        while (state := (await call("GET", "/v2/ledger"))["destinations"]["sink"])["pending"]:
            if time.monotonic() > start + PATIENCE:
                break
            await asyncio.sleep(0.05)
        seconds, cpu = time.monotonic() - start, gateway.cpu_seconds() - cpu
    if state["delivered"] != count:
        raise SystemExit(f"of {count} events, not all were delivered: {state}")
    return {
        "events_per_s": round(count / seconds),
        "events_per_gateway_cpu_s": round(count / max(cpu, 0.01)),
    }


async def measure(kind: str, count: int) -> dict[str, int]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        async with SlowSink() as sink:
            if kind in SERVERS:
                config = stack.enter_context(SERVERS[kind]()).config
            else:
                config = {"type": "webhook", "url": sink.url, "lanes": 8}
            async with Gateway(folder, sink, workload.plan(), destinations={"sink": config}) as up:
                return await drain(up, count)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS, help=", ".join(KINDS))
    parser.add_argument("--events", type=int, default=500_000)
    args = parser.parse_args()
    if unknown := set(args.kinds) - set(KINDS):
        parser.error(f"unknown destination {unknown.pop()}; choose from {', '.join(KINDS)}")
    results = {}
    for kind in args.kinds:
        try:
            results[kind] = await measure(kind, args.events)
            print(kind, results[kind], flush=True)
        except servers.Absent as absent:
            print(f"{kind} is skipped: {absent}", flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    uvloop.run(main())
