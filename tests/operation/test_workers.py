"""Several workers, through the real processes."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress

import aiohttp
import psutil
import pytest

from gateway.workers import crew
from tests import harness
from tests.catalog.conftest import Admin
from tests.harness import KEY, track, until
from tests.operation.test_lifecycle import half_send

PLAN = "name: Shop\nevents:\n  Order Completed:\n    properties: {order_id: %s}\n"


def logged(gateway, event, key):
    return [json.loads(line)[key] for line in gateway.log.splitlines() if event in line]


def workers(gateway):
    started, ended = (logged(gateway, f"a worker {what}", "pid") for what in ("started", "ended"))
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


async def test_a_worker_that_keeps_dying_is_replaced_ever_more_slowly(gateway):
    await gateway.start()

    for started in (3, 4, 5):
        workers(gateway)[-1].kill()
        await until(lambda started=started: gateway.log.count("a worker started") == started)
        assert await everywhere(gateway, track, "/v1/track") == [200] * 4

    assert logged(gateway, "a worker ended", "wait") == [0, 0.25, 0.5]


async def test_a_hung_worker_is_killed_and_others_serve_what_it_was_handed(gateway, monkeypatch):
    impatient = (
        "import signal; from gateway.cli import main; from gateway.workers import child;"
        "signal.signal(signal.SIGUSR1, lambda *_: setattr(child, '_PATIENCE_SECONDS', 3)); main()"
    )
    monkeypatch.setattr(harness, "COMMAND", [sys.executable, "-c", impatient])
    await gateway.start()
    hung = workers(gateway)[0]

    gateway.process.send_signal(signal.SIGUSR1)
    hung.suspend()

    assert await everywhere(gateway, track, "/v1/track") == [200] * 4
    assert logged(gateway, "does not answer", "pid")[0] == hung.pid
    assert (await gateway.ledger())["received"] == 4
    await until(lambda: is_gone(hung) and gateway.log.count("a worker started") > 2)


async def test_a_hung_worker_does_not_hold_up_the_exit(gateway):
    gateway.config["shutdown_timeout"] = "100ms"
    await gateway.start()
    (hung := workers(gateway)[0]).suspend()

    await gateway.stop()

    await until(lambda: is_gone(hung))
    assert "does not answer" not in gateway.log


async def test_at_shutdown_a_request_is_stored_whole_or_told_to_retry(gateway):
    gateway.config["shutdown_timeout"] = "4min"
    await gateway.start()
    (stalled, idle, _), (finished, writer, rest) = [await half_send(gateway) for _ in range(2)]
    gateway.process.terminate()
    await until(lambda: "shutting down" in gateway.log)

    writer.write(rest)  # its worker may read this before it hears of the shutdown

    refusal, reply = await stalled.readuntil(b"}"), await finished.readline()
    idle.close()
    writer.close()
    assert refusal.startswith(b"HTTP/1.1 503") and b"Retry-After" in refusal
    await until(lambda: gateway.process.poll() == 0)
    gateway.config["workers"] = 1
    await gateway.start()
    ledger = await gateway.ledger()
    assert ledger["received"] == ledger["accepted"] == {b"200": 1, b"503": 0}[reply.split()[1]]


@pytest.mark.parametrize(
    ("cores", "files", "count"),
    [
        (3, {}, 3),
        (64, {}, 8),
        (4, {"cpu.max": "max 100000"}, 4),
        (4, {"cpu.max": "150000 100000"}, 2),
        (4, {"cpu.max": "10000 100000"}, 1),
        (2, {"cpu.max": "600000 100000"}, 2),
        (4, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 4),
        (4, {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_auto_is_the_usable_cores_within_a_quota(cores, files, count, monkeypatch, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(crew, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)

    assert crew.worker_count("auto") == count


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
