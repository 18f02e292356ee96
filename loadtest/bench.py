"""The gateway beside the Node peer, end to end: SDK request in, event at the destination.

    make bench ARGS="--batch 100"      also --batch 1, --faulty 0.5, --rate 15000

Each server gets one core; the load and the destination share the other. CPU is counted until
the server is idle, so deferred work is paid for. A run fails unless every request gets a 200 and
the destination receives exactly the events sent, with the right number marked clean. Most batches
hold some non-ASCII text, as real ones do. The last line is JSON.
"""

import argparse
import asyncio
import json
import math
import os
import statistics
import tempfile
import time
from pathlib import Path

import uvloop

from loadtest import workload
from loadtest.rig import WRITE_KEY, Gateway, Server, Sink, basic, free_port, until

CONNECTIONS = 64
MARK = "@@@@@@@@"
Pool = list[tuple[bytes, int]]


def post(path: str, body: bytes, write_key: str | None, more: dict[str, str]) -> bytes:
    headers = {"Host": "localhost"} | ({"Authorization": basic(write_key)} if write_key else {})
    headers |= {"Content-Type": "application/json", "Content-Length": str(len(body)), **more}
    lines = [f"POST /v1/{path} HTTP/1.1", *map(": ".join, headers.items()), "\r\n"]
    return "\r\n".join(lines).encode() + body


def requests(batch: int, seed: int, faulty: float) -> Pool:
    """Each request, and how many of its events conform. MARK makes every send's ids new."""
    traffic = list(workload.events(max(batch * 1000, 20_000), seed, faulty))
    built = []
    for start in range(0, len(traffic), batch):
        group, faults = zip(*traffic[start : start + batch], strict=True)
        for event in group:
            event["messageId"] = event["messageId"][: -len(MARK)] + MARK
        path, payload = (group[0]["type"], group[0]) if batch == 1 else ("batch", {"batch": group})
        body = json.dumps(payload, ensure_ascii=False, separators=(",", ":")).encode()
        built.append((post(path, body, WRITE_KEY, {}), faults.count(None)))
    return built


async def drive(
    port: int, pool: Pool, seconds: float, gap: float, first: int = 0, most: float = math.inf
) -> list[float]:
    """Send for `seconds`, one request every `gap` (0: flat out); return acknowledged latencies."""
    pieces = [request.split(MARK.encode()) for request, _ in pool]
    latencies: list[float] = []
    start, sent = time.monotonic(), 0

    async def client() -> None:
        nonlocal sent
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (now := time.monotonic()) < start + seconds and sent < most:
            number, sent = sent, sent + 1
            due = start + number * gap if gap else now
            if due > now:
                await asyncio.sleep(due - now)
            writer.write((b"%08x" % (first + number)).join(pieces[number % len(pieces)]))
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.split(b"content-length:")[1].split(b"\r")[0]))
            if not head.startswith(b"http/1.1 200"):
                raise SystemExit(f"a request was refused: {head[:40]!r}")
            latencies.append(time.monotonic() - due)
        writer.close()

    await asyncio.gather(*(client() for _ in range(CONNECTIONS)))
    return latencies


async def measure(who: str, pool: Pool, args: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        plan = folder / "plan.json"
        plan.write_text(json.dumps(workload.plan()))
        async with Sink() as sink:
            if who == "gateway":
                server: Server = Gateway(folder, sink, workload.plan())
            else:
                port = free_port()
                script = str(args.peer.resolve() / "server.js")
                server = Server(
                    ["node", script, str(plan), str(port), sink.url, scratch], port, folder
                )
            server.command = ["taskset", "-c", str(args.core), *server.command]
            async with server:
                before, start = server.cpu_seconds(), time.monotonic()
                gap = args.batch / args.rate if args.rate else 0
                latencies = await drive(server.port, pool, args.seconds, gap)
                acknowledged, memory = len(latencies) * args.batch, server.resident_mb()
                await until(lambda: sink.count >= acknowledged, 120)
                cpu = before
                while server.cpu_seconds() - cpu > 0.15:
                    cpu = server.cpu_seconds()
                    await asyncio.sleep(5)
                cpu = server.cpu_seconds() - before
    clean = sum(pool[number % len(pool)][1] for number in range(len(latencies)))
    if (sink.count, sink.clean) != (acknowledged, clean):
        raise SystemExit(
            f"{who}: sent {acknowledged}, {clean} clean; got {sink.count}, {sink.clean}"
        )
    cuts = statistics.quantiles(latencies, n=100)
    return {
        "events_per_s": round(acknowledged / (sink.last - start)),
        "events_per_cpu_s": round(acknowledged / cpu),
        "p50_ms": round(cuts[49] * 1e3, 1),
        "p99_ms": round(cuts[98] * 1e3, 1),
        "resident_mb": round(memory),
    }


def load_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--batch", type=int, default=100, help="events per request")
    parser.add_argument("--faulty", type=float, default=0.05, help="share of violating events")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    return parser


async def main() -> None:
    parser = load_options(__doc__)
    parser.add_argument("--peer", type=Path, default=Path(__file__).with_name("peer"))
    parser.add_argument("--rate", type=float, default=0, help="events per second; 0 is flat out")
    args = parser.parse_args()
    args.core, *others = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others or [args.core])
    pool = requests(args.batch, args.seed, args.faulty)
    runs: dict[str, list[dict[str, float]]] = {"gateway": [], "peer": []}
    for _ in range(args.rounds):
        for who, results in runs.items():
            results.append(await measure(who, pool, args))
            print(who, results[-1], flush=True)
    ratios = {
        key: round(
            statistics.median(a[key] / b[key] for a, b in zip(*runs.values(), strict=True)), 2
        )
        for key in runs["peer"][0]
    }
    print(json.dumps({"gateway_over_peer": ratios}))


if __name__ == "__main__":
    uvloop.run(main())
