"""A 200 means stored, whatever happens to the process or its disk."""

import asyncio
import itertools
import json
import random
import resource
import socket
import sqlite3
from contextlib import closing

import pytest

from gateway.store.marks import LaneId
from gateway.store.reading import PAGE_BYTES
from tests.delivery.support import bulky, by_user, fates, ids, ledger_when, many, under_load
from tests.harness import KEY, track, until
from tests.store.support import append, open_log


@pytest.mark.parametrize("lanes", [1, 3])
async def test_every_acknowledged_event_survives_kills_and_a_flapping_destination(
    gateway, receiver, lanes
):
    answers = itertools.cycle([200] * 12 + [503, 429] + [200] * 9 + [500])
    receiver.answer = lambda _: next(answers)
    gateway.destination |= {"lanes": lanes, "batch_size": 50}
    chance = random.Random(lanes)
    await gateway.start()
    async with under_load(gateway) as load:
        for _ in range(4):
            await load.more(chance.randrange(100, 800))
            await asyncio.sleep(chance.random() / 50)
            gateway.kill()
            await gateway.start()
        await load.more(200)
    receiver.answer = 200

    outcome, ledger = await fates(gateway), await gateway.ledger()
    sent, arrived = dict(zip(ids(load.sent), load.sent, strict=True)), set(receiver.ids)
    assert set(ids(load.acknowledged)) <= arrived <= sent.keys()
    assert all(event.items() >= sent[event["messageId"]].items() for event in receiver.events)
    assert by_user(receiver.events) == by_user(e for e in load.sent if e["messageId"] in arrived)
    assert outcome == {"delivered": len(arrived)} and ledger["accepted"] == len(arrived)


def limit_files(gateway, size):
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
async def test_a_full_disk_gives_503_and_the_gateway_recovers_unaided(gateway, receiver):
    receiver.answer = 429
    await gateway.start()
    await gateway.send(*(before := many(5)))
    limit_files(gateway, 1)  # its log file cannot grow either
    batches = [many(3) for _ in range(4)]

    answers = await asyncio.gather(*(gateway.post("/v1/batch", {"batch": b}) for b in batches))
    pixel = await gateway.request("GET", f"/pixel/v1/track?writeKey={KEY}&userId=u&event=Seen")

    assert all(a.status == 503 and a.headers["Retry-After"] for a in [*answers, pixel])
    assert (await gateway.request("GET", "/ready")).status == 503
    ledger = await gateway.ledger()
    assert ledger["disk"]["error"] and ledger["received"] == 5
    receiver.answer = 200
    assert ids(await receiver.wait_for(5)) == ids(before)

    limit_files(gateway, resource.RLIM_INFINITY)
    await ledger_when(gateway, lambda ledger: not ledger["disk"]["error"])
    assert (await gateway.request("GET", "/ready")).status == 200
    for batch in batches:
        await gateway.send(*batch)
    assert await fates(gateway) == {"delivered": 17}
    assert len(receiver.events) == 17


async def test_clients_that_hang_up_undo_nobody_elses_events(gateway, receiver):
    await gateway.start()
    async with under_load(gateway) as load:
        for _ in range(20):
            body = json.dumps({"writeKey": KEY, "batch": many(5)})
            head = f"POST /v1/batch HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
            with socket.create_connection(("127.0.0.1", gateway.port)) as client:
                client.sendall((head + body).encode())
            await load.more(10)

    assert await fates(gateway) == {"delivered": len(receiver.events)}
    assert load.failures == [] and set(ids(load.acknowledged)) <= set(receiver.ids)


async def test_the_wal_shrinks_again_after_an_outside_reader_lets_go(gateway):
    gateway.config["max_disk"] = "10MB"
    await gateway.start()
    with closing(sqlite3.connect(f"file:{gateway.data}/log.db?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM counters").fetchall()
        for _ in range(8):
            await gateway.send(*bulky(10, 50_000))
        assert (await gateway.ledger())["disk"]["wal_bytes"] > 2_000_000

    await until(lambda: (gateway.data / "log.db-wal").stat().st_size < 1_000_000)


async def test_a_backlog_is_read_in_pages_after_a_restart(tmp_path):
    async with open_log(tmp_path / "log.db") as store:
        for _ in range(30):
            await append(store, [track(text="x" * 200_000)])

    async with open_log(tmp_path / "log.db") as store:
        position, pages = 0, []
        while position < store.head:
            blocks, position = await store.read(LaneId("hook"), position)
            pages.append(blocks)

    assert [block.first for page in pages for block in page] == list(range(30))
    assert all(sum(block.size for block in page[:-1]) < PAGE_BYTES for page in pages)
