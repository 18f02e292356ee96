"""Events, load and questions that the delivery, store and operation tests share."""

import asyncio
import itertools
import json
import secrets
from contextlib import asynccontextmanager, suppress

import aiohttp

from tests.harness import track, until

PLAN = {
    "events": [
        {
            "name": "Order Completed",
            "eventType": "track",
            "rules": {
                "type": "object",
                "properties": {
                    "properties": {
                        "type": "object",
                        "properties": {"total": {"type": "number"}},
                        "additionalProperties": False,
                    }
                },
            },
        }
    ]
}


def many(count, users=1, **properties):
    return [track(user=f"u{index % users}", **properties) for index in range(count)]


def bulky(count, size=2000):
    """Events that compress to about half of `size`."""
    return [track(noise=secrets.token_hex(size // 2)) for _ in range(count)]


def ids(events):
    return [event["messageId"] for event in events]


def by_user(events):
    """Each user's ids, in the order of their first appearance."""
    users = {}
    for event in events:
        users.setdefault(event["userId"], {})[event["messageId"]] = None
    return {user: list(seen) for user, seen in users.items()}


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def refusing(status, events):
    """A receiver's answer: `status` for any request that holds one of `events`."""
    unwanted = set(ids(events))
    return lambda delivery: 200 if unwanted.isdisjoint(ids(delivery.events)) else status


async def fates(gateway, name="hook"):
    """The counts of a destination that are not zero, once nothing at all is pending."""
    counts = (await gateway.settled())["destinations"][name]
    return {f: counts[f] for f in ("delivered", "filtered", "dead", "discarded") if counts[f]}


async def ledger_when(gateway, condition):
    async def check():
        ledger = await gateway.ledger()
        return condition(ledger) and ledger

    return await until(check, "the ledger to change")


async def state_when(gateway, condition, name="hook"):
    ledger = await ledger_when(gateway, lambda ledger: condition(ledger["destinations"][name]))
    return ledger["destinations"][name]


class Load:
    """Senders that behave as SDKs do: each repeats a batch until it is answered with a 200."""

    def __init__(self, gateway):
        self.gateway, self.running = gateway, True
        self.sent, self.acknowledged, self.failures = [], [], []

    async def send_forever(self, sender):
        for number in itertools.count():
            if not self.running:
                return
            batch = [track(user=f"s{sender}-{i % 3}", n=number, text="é" * i) for i in range(10)]
            self.sent += batch
            while self.running and not await self._offer(batch):
                await asyncio.sleep(0.02)

    async def _offer(self, batch):
        status = None
        with suppress(aiohttp.ClientError):
            status = (await self.gateway.post("/v1/batch", {"batch": batch})).status
        if status == 200:
            self.acknowledged += batch
        else:
            self.failures.append(status)
        return status == 200

    async def more(self, count):
        goal = len(self.acknowledged) + count
        await until(lambda: len(self.acknowledged) >= goal, "more events to be acknowledged")


@asynccontextmanager
async def under_load(gateway, senders=4):
    load = Load(gateway)
    tasks = [asyncio.create_task(load.send_forever(number)) for number in range(senders)]
    try:
        yield load
    finally:
        load.running = False
        await asyncio.gather(*tasks)
