"""What an event costs in traffic and setups that bench.py does not cover.

    python -m loadtest.shapes ["batches of 5" ...] [--megabytes 150]

Each case changes one thing from the usual one: travel.py's events in batches of 100, from one
source to one webhook. The gateway has one core, and its time is counted until all is delivered and
indexed. A case fails unless every event is delivered. The last line is JSON, with each
case's best round.
"""

import argparse
import asyncio
import gzip
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

import msgspec
import uvloop

from loadtest import travel
from loadtest.bench import MARK, Pool, drive, post
from loadtest.rig import Gateway, Sink, until
from loadtest.travel import Json

_SAMPLE_BYTES = 10_000_000  # of distinct events, which are sent again under new ids
_LEG_BYTES = 280


@dataclass(frozen=True)
class Case:
    batch: int = 100
    legs: int = 1
    sources: int = 1
    destinations: int = 1
    gzip: bool = False
    key_in_body: bool = False
    plan: Json | None = field(default_factory=travel.plan)
    settings: Json = field(default_factory=dict)
    destination: Json = field(default_factory=dict)
    envelope: Json = field(default_factory=dict)  # beside "batch"
    change: Callable[[Json], Json] = dict


_TYPED = {"ruddertyper": {"sdk": "kotlin", "trackingPlanId": "Travel", "trackingPlanVersion": 1}}
CASES = {
    "usual": Case(),
    "gzip": Case(gzip=True),
    "strict mode": Case(settings={"mode": "strict"}),
    "an open plan": Case(plan=travel.plan(is_open=True)),
    "no plan": Case(plan=None),
    "10 KB events": Case(legs=33, batch=30),
    "100 KB events": Case(legs=350, batch=4),
    "batches of 750": Case(batch=750),
    "batches of 5": Case(batch=5),
    "batches of 5 from 50 sources": Case(batch=5, sources=50),
    "single events": Case(batch=1),
    "single events with the key in the body": Case(batch=1, key_in_body=True),
    "single events from 50 sources": Case(batch=1, sources=50),
    "50 sources": Case(sources=50),
    "500 sources": Case(sources=500),
    "5 destinations": Case(destinations=5),
    "50 destinations": Case(destinations=50),
    "8 lanes": Case(destination={"lanes": 8}),
    "a context for the batch": Case(envelope={"context": {"library": {"name": "analytics-go"}}}),
    "a typed client": Case(change=lambda event: event | {"context": event["context"] | _TYPED}),
    "a numeric userId": Case(change=lambda event: event | {"userId": hash(event["messageId"])}),
    "an unknown field": Case(change=lambda event: event | {"tenant": "eu-1"}),
}


def requests(case: Case, megabytes: float) -> Pool:
    """Small requests cost more for their size, so there are fewer events in them."""
    size = 1000 + case.legs * _LEG_BYTES
    sample = map(case.change, travel.events(_SAMPLE_BYTES // size, case.legs))
    events = [event | {"messageId": event["messageId"][: -len(MARK)] + MARK} for event in sample]
    groups = [events[n : n + case.batch] for n in range(0, len(events) - case.batch, case.batch)]
    pool = []
    for number in range(int(megabytes * 1e6 / (case.batch * size + 4000))):
        group, key = groups[number % len(groups)], f"key-{number % case.sources}"
        path = "batch" if case.batch > 1 else group[0]["type"]
        payload = {"batch": group, **case.envelope} if case.batch > 1 else group[0]
        body = msgspec.json.encode(payload | {"writeKey": key} if case.key_in_body else payload)
        body = body.replace(MARK.encode(), b"%08x" % number)
        headers = {"Content-Encoding": "gzip"} if case.gzip else {}
        body = gzip.compress(body, 1) if case.gzip else body
        pool.append((post(path, body, None if case.key_in_body else key, headers), case.batch))
    return pool


def gateway_for(case: Case, folder: Path, sink: Sink) -> Gateway:
    webhook = {"type": "webhook", "url": sink.url, **case.destination}
    destinations = {f"sink-{number}": webhook for number in range(case.destinations)}
    source = {"destinations": list(destinations), "settings": case.settings}
    source |= {"plan": "plan.json"} if case.plan else {}
    sources = {f"app-{n}": source | {"write_key": f"key-{n}"} for n in range(case.sources)}
    return Gateway(folder, sink, case.plan or {}, sources=sources, destinations=destinations)


async def measure(case: Case, megabytes: float, core: int) -> dict[str, float]:
    pool = requests(case, megabytes)
    events = len(pool) * case.batch
    with tempfile.TemporaryDirectory() as scratch:
        async with Sink() as sink:
            gateway = gateway_for(case, Path(scratch), sink)
            gateway.command = ["taskset", "-c", str(core), *gateway.command]
            async with gateway:
                before = gateway.cpu_seconds()
                await drive(gateway.port, pool, 600, 0, most=len(pool))
                await until(lambda: sink.count >= events * case.destinations, 120)
                await asyncio.sleep(3)  # the longest that the index waits
                async with gateway.admin() as admin:  # a query has the audit save
                    await admin.get("/v2/sources/app-0/metrics", raise_for_status=True)
                cpu, memory = gateway.cpu_seconds() - before, gateway.resident_mb()
    if sink.count != events * case.destinations:
        raise SystemExit(f"sent {events} to each of {case.destinations}; got {sink.count}")
    return {"us_per_event": round(cpu / events * 1e6, 1), "resident_mb": round(memory)}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help="; ".join(CASES))
    parser.add_argument("--megabytes", type=float, default=150, help="to send in each case")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()!r}; choose from: {'; '.join(CASES)}")
    core, *others = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others or [core])
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in args.cases}
    for name in args.cases * args.rounds:
        runs[name].append(await measure(CASES[name], args.megabytes, core))
        print(name, runs[name][-1], flush=True)
    print(
        json.dumps({name: min(own, key=itemgetter("us_per_event")) for name, own in runs.items()})
    )


if __name__ == "__main__":
    uvloop.run(main())
