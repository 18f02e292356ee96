"""A store in the test's own process, on a clock that the test sets."""

import asyncio
import json
from contextlib import asynccontextmanager

from gateway.events.columns import column
from gateway.events.record import Records, label
from gateway.store.blocks import Request, Route
from gateway.store.dedup import keys_of
from gateway.store.log import Log

DAY = 86_400_000
ROUTE = Route("shop", ("hook",))


class Clock:
    now = 20_000 * DAY

    def __call__(self):
        return self.now


@asynccontextmanager
async def open_log(path, clock=None):
    store = Log(path, clock or Clock())
    await store.open()
    writer = asyncio.create_task(store.write_forever())
    try:
        yield store
    finally:
        writer.cancel()
        await store.db.close()


def records_of(events):
    lines = bytearray().join(json.dumps(event).encode() + b"\n" for event in events)
    labels = [label("track", event.get("event", "")) for event in events]
    return Records(lines, labels, column([event["userId"] for event in events]))


async def append(store, events, route=ROUTE, notes=None):
    records = records_of(events)
    records.notes = notes or {}
    request = Request(store.head, store.clock(), len(events))
    keys = keys_of([event["messageId"] for event in events])
    assert await store.append(route, request, records, keys, {})
