"""The log and its entity index in the test's own process, on a clock that the test sets."""

import asyncio
import json
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import repeat

from gateway.admission import Admission, Call
from gateway.config.model import Config
from gateway.config.routing import Router
from gateway.config.trackers import DEFAULT, Tracker
from gateway.entities.indexer import Indexer
from gateway.entities.lookup import Lookup
from gateway.errors import Missing
from gateway.events.body import parse_carefully, parse_quickly
from gateway.sources import Enforcement, Source
from gateway.store.blocks import Request
from gateway.store.dedup import keys_of
from gateway.store.log import Log
from gateway.store.marks import LaneId, Mark
from gateway.store.retention import Retention
from tests.harness import until
from tests.store.support import ROUTE, Clock, open_log

ORDERS = Tracker(entity="order", paths=("properties.order_id",))


def _parse(body, repairs):
    if parcel := parse_quickly(body, True):
        return parcel
    steps = parse_carefully(body, True, repairs)
    while True:
        try:
            next(steps)
        except StopIteration as done:
            return done.value


@dataclass
class Rig:
    clock: Clock
    store: Log
    retention: Retention
    indexer: Indexer
    lookup: Lookup

    async def track(self, **trackers):
        self.indexer.configure(trackers, lambda _: False)
        await until(lambda: all(self.indexer.progress(name).finished for name in trackers))
        await self.rest()

    async def send(self, *events):
        repairs, now = defaultdict(int), self.clock()
        parcel = _parse(json.dumps({"batch": events}).encode(), repairs)
        source = Source("shop", Enforcement(None), Router({}))
        admission = Admission(source, parcel, Call(is_batch=True), now, repeat("::1"), repairs)
        for records, identities in admission.in_steps():
            request = Request(self.store.head, now, len(identities))
            assert await self.store.append(ROUTE, request, records, keys_of(identities), {})

    async def deliver_all(self):
        progress = self.store.progress
        progress.counts["destination", "hook", "delivered"] += self.store.ledger.pending("hook")
        progress.marks[LaneId("hook")] = Mark(self.store.head)
        assert await self.store.save()

    async def rest(self):
        """Until everything is indexed, and all that is due has been swept."""
        indexer = self.indexer
        await indexer.catch_up()
        await self.retention.sweep()
        async with indexer.writing:
            while await indexer.upkeep.step(indexer.state, indexer.settings):
                pass
        await self.retention.sweep()

    async def entries(self, entity, value):
        try:
            return (await self.lookup.timeline(entity, value)).entries
        except Missing:
            return []

    async def ids(self, entity, value):
        return [entry.message_id for entry in await self.entries(entity, value)]

    async def values(self, entity, prefix="", most=1000):
        return (await self.lookup.values(entity, prefix, most)).values


@asynccontextmanager
async def open_rig(folder, clock=None, config=None, **trackers):
    clock, config = clock or Clock(), config or Config()
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_log(folder / "log.db", clock))
        retention = Retention(store, config)
        indexer = Indexer(folder / "entities.db", store, retention)
        indexer.settings = config.tracking
        indexer.configure(trackers or {"user": DEFAULT}, lambda _: False)
        await retention.sweep()
        stack.push_async_callback(indexer.db.close)
        await indexer.open()
        lookup = Lookup(indexer, store)
        await stack.enter_async_context(lookup.db)
        stack.callback(asyncio.create_task(indexer.run_forever()).cancel)
        yield Rig(clock, store, retention, indexer, lookup)
