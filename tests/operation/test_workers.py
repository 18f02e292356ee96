"""Several workers, through the real processes."""

import asyncio
import json
import os
import signal
from contextlib import suppress

import aiohttp
import psutil
import pytest

from tests.catalog.conftest import Admin
from tests.harness import KEY, track, until

PLAN = "name: Shop\nevents:\n  Order Completed:\n    properties: {order_id: %s}\n"


def workers(gateway):
    lines = [json.loads(line) for line in gateway.log.splitlines() if "a worker" in line]
    ended = {line["pid"] for line in lines if line["event"] == "a worker ended"}
    started = [line["pid"] for line in lines if line["event"] == "a worker started"]
    return [psutil.Process(pid) for pid in started if pid not in ended]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def gateway(gateway):
    gateway.config["workers"] = 2
    return gateway


async def everywhere(gateway, make_body, path="/v1/batch", key=KEY):
    """The statuses of requests on new connections, which the workers take in turn."""
    close = {"Connection": "close"}
    async with aiohttp.ClientSession(headers=close) as http:
        statuses = []
        for _ in range(4):
            async with http.post(f"{gateway.url}{path}?writeKey={key}", json=make_body()) as reply:
                statuses.append(reply.status)
    return statuses


async def test_workers_share_the_load_one_ledger_and_every_edit(gateway, receiver):
    gateway.use_plan(PLAN % "string")
    await gateway.start()
    api = Admin(gateway, receiver)

    links = [await asyncio.open_connection("127.0.0.1", gateway.port) for _ in range(16)]
    await until(lambda: all(len(w.net_connections("tcp")) >= 4 for w in workers(gateway)))
    for _, writer in links:
        writer.close()

    same = track(order_id="A")
    assert await everywhere(gateway, lambda: same, "/v1/track") == [200] * 4
    assert await everywhere(gateway, lambda: same, key="wrong") == [401] * 4
    await everywhere(gateway, lambda: {"batch": [track(user="u2", half="\ud800")]})
    await gateway.send(*(track(order_id="x" * 100_000) for _ in range(40)))
    ledger = await gateway.settled()
    assert (ledger["accepted"], ledger["duplicate"]) == (45, 3)
    assert ledger["refused"] == {"invalid_write_key": 4}
    assert sum(ledger["repairs"].values()) == 4
    assert [event["reported"] for event in await api.entries("events")] == [True]

    async def request_ids():
        found = await gateway.admin("GET", "/v2/entities/user/u2")
        ids = [e["request"] for e in found.json.get("entries", ()) if e["direction"] == "receive"]
        return len(ids) == 4 and ids

    assert len(set(await until(request_ids))) == 4

    async def verdicts(**more):
        receiver.events.clear()
        await everywhere(gateway, lambda: {"batch": [track(order_id="A") | more]})
        contexts = [event["context"] for event in await receiver.wait_for(4)]
        return {(c["trackingPlanVersion"], len(c["violationErrors"])) for c in contexts}

    await api.upload(PLAN % "integer")
    assert await verdicts() == {(2, 1)}
    assert await verdicts(context={"ruddertyper": {"trackingPlanVersion": 1}}) == {(1, 0)}
    await api("PUT /v2/sources/shop/settings", {"other_violations": "drop"})
    await everywhere(gateway, lambda: {"batch": [track(order_id="A")]})
    assert (await gateway.ledger())["dropped"] == 4

    gateway.source["write_key"] = "new"
    await gateway.reload()
    assert await everywhere(gateway, track, "/v1/track") == [401] * 4
    assert await everywhere(gateway, track, "/v1/track", "new") == [200] * 4

    gateway.source |= {"rate_limit": 1, "rate_burst": 1}
    await gateway.reload()
    statuses = await everywhere(gateway, lambda: {"batch": [track()] * 500}, key="new")
    assert statuses == [200, 429, 429, 429]

    processes = workers(gateway)
    await gateway.stop()
    assert all(map(is_gone, processes))


async def test_killed_workers_are_replaced_and_none_outlives_the_owner(gateway, receiver):
    gateway.use_plan(PLAN % "string")
    await gateway.start()
    await Admin(gateway, receiver).upload(PLAN % "integer")

    for worker in workers(gateway):
        worker.kill()
    assert await everywhere(gateway, track, "/v1/track") == [200] * 4
    assert {e["context"]["trackingPlanVersion"] for e in await receiver.wait_for(4)} == {2}

    await until(lambda: gateway.log.count("a worker started") == 4)
    processes = workers(gateway)
    processes[0].send_signal(signal.SIGSTOP)
    gateway.kill()
    await until(lambda: all(map(is_gone, processes)), "the workers to end")


async def test_a_full_disk_holds_every_worker_and_a_stop_loses_nothing(gateway, receiver):
    receiver.answer = 503
    gateway.config["max_disk"] = "1MB"
    await gateway.start()
    acknowledged = set()

    async def send():
        event = track(noise=os.urandom(10_000).hex())
        answer = await gateway.post("/v1/batch", {"batch": [event]})
        if answer.status == 200:
            acknowledged.add(event["messageId"])
        return answer.status

    async def is_held():
        return await send() == 503 and await everywhere(gateway, track, "/v1/track") == [503] * 4

    await until(is_held, "backpressure")
    receiver.answer = 200
    gateway.config["max_disk"] = "1GB"
    await gateway.reload()

    async def keep_sending():
        with suppress(aiohttp.ClientError):
            while True:
                await send()
                await asyncio.sleep(0.01)

    before, senders = len(acknowledged), asyncio.gather(*(keep_sending() for _ in range(4)))
    await until(lambda: len(acknowledged) > before + 20)
    await gateway.stop()
    await senders
    gateway.config["workers"] = 1
    await gateway.start()
    await gateway.settled()
    assert acknowledged <= set(receiver.ids)
