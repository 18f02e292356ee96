"""Starting, reloading and stopping."""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing

import aiohttp
import pytest

from tests import harness
from tests.delivery.support import PLAN, by_user, fates, ids, many, under_load
from tests.harness import KEY, track, until


async def refusal_of(gateway):
    gateway.write_config()
    result = await gateway.cli("serve")
    assert result.returncode == 2 and "Traceback" not in result.stderr
    return result.stderr


@pytest.mark.parametrize("key", ["listen", "admin_listen"])
async def test_a_port_in_use_is_named_with_its_key(gateway, receiver, key):
    gateway.config[key] = address = f"127.0.0.1:{receiver.port}"

    message = await refusal_of(gateway)

    assert f"cannot listen on {address}" in message and f'change "{key}"' in message


async def test_a_data_folder_serves_one_gateway(gateway, receiver, make_gateway):
    await gateway.start()
    second = make_gateway(receiver)
    second.config["data_dir"] = str(gateway.data)

    assert f"in use by another gateway (process {gateway.process.pid})" in await refusal_of(second)


async def test_a_store_of_a_newer_format_is_left_alone(gateway):
    gateway.data.mkdir()
    with closing(sqlite3.connect(path := gateway.data / "log.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()

    assert "it has format 99" in await refusal_of(gateway)
    assert path.read_bytes() == before


async def test_a_token_file_that_cannot_be_used_is_named(gateway):
    gateway.env = {"GATEWAY_ADMIN_TOKEN": ""}
    (gateway.data / "admin-token").mkdir(parents=True)

    assert "admin token cannot be kept here" in await refusal_of(gateway)


async def test_reloads_under_load_lose_no_request_and_keep_the_order(gateway, receiver):
    await gateway.start()
    async with under_load(gateway) as load:
        for lanes in (2, 5, 1):
            await load.more(200)
            gateway.destination["lanes"] = lanes
            gateway.use_plan(PLAN)
            await gateway.reload()
        await load.more(200)

    assert load.failures == []
    assert await fates(gateway) == {"delivered": len(load.sent)}
    assert by_user(receiver.events) == by_user(load.sent)
    assert "trackingPlanId" in receiver.events[-1]["context"]


async def test_a_bad_file_leaves_the_old_config_serving_until_it_is_mended(gateway):
    await gateway.start()
    gateway.source |= {"write_key": "new-key", "destinations": ["hok"]}
    await gateway.reload()
    await gateway.send(track())
    assert 'unknown destination "hok"' in (await gateway.ledger())["reload_error"]

    gateway.source["destinations"] = ["hook"]
    gateway.config["data_dir"] = "elsewhere"
    await gateway.reload()

    await gateway.send(track(), key="new-key")
    assert (await gateway.post("/v1/track", track())).status == 401
    assert (await gateway.ledger())["reload_error"] is None
    assert '"keys": ["data_dir"]' in gateway.log and not (gateway.folder / "elsewhere").exists()


async def test_a_shutdown_under_load_repeats_and_loses_nothing(gateway, receiver):
    await gateway.start()
    async with under_load(gateway) as load:
        await load.more(500)
        await gateway.stop()
    await gateway.start()

    assert await fates(gateway) == {"delivered": len(load.acknowledged)}
    assert sorted(receiver.ids) == sorted(ids(load.acknowledged))
    assert set(load.failures) <= {None, 503}


async def half_send(gateway):
    body = json.dumps(track()).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
    head = f"POST /v1/track?writeKey={KEY} HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[:9])
    await reader.readuntil(b"Continue\r\n\r\n")
    return reader, writer, body[9:]


async def test_a_half_sent_request_is_told_to_retry_at_shutdown(gateway):
    gateway.config["shutdown_timeout"] = "4min"
    await gateway.start()
    reader, writer, rest = await half_send(gateway)
    gateway.process.terminate()
    await until(lambda: "shutting down" in gateway.log)

    writer.write(rest)

    reply = await reader.read()
    writer.close()
    assert reply.startswith(b"HTTP/1.1 503") and b"Retry-After" in reply
    await until(lambda: gateway.process.poll() == 0)


async def test_a_stalled_sender_and_a_hanging_destination_do_not_hold_up_the_exit(
    gateway, receiver
):
    receiver.answer = lambda _: asyncio.sleep(3600)
    gateway.config |= {"shutdown_timeout": "1s", "read_timeout": "1h"}
    gateway.destination["timeout"] = "1h"
    await gateway.start()
    await gateway.send(*(events := many(3)))
    await until(lambda: receiver.attempts)
    _, writer, _ = await half_send(gateway)

    await gateway.stop()

    writer.close()
    receiver.answer = 200
    await gateway.start()
    assert ids(await receiver.wait_for(3)) == ids(events)


async def test_an_idle_connection_is_closed_after_the_keepalive_timeout(gateway):
    gateway.config["keepalive_timeout"] = "300ms"
    await gateway.start()
    reader, writer, rest = await half_send(gateway)
    writer.write(rest)

    reply = await asyncio.wait_for(reader.read(), harness.PATIENCE)

    writer.close()
    assert reply.startswith(b"HTTP/1.1 200") and b"Connection: close" not in reply


async def test_a_crashed_writer_ends_the_process_and_quotes_no_data(gateway, monkeypatch):
    broken = (
        "from gateway.store.commit import Commit; from gateway.cli import main;"
        "Commit._tally = lambda _, block: int(block.records.lines); main()"
    )
    monkeypatch.setattr(harness, "COMMAND", [sys.executable, "-c", broken])
    gateway.config["shutdown_timeout"] = "100ms"
    await gateway.start()

    with pytest.raises(aiohttp.ClientError):
        await gateway.send(track("Private"))

    await until(lambda: gateway.process.poll() == 1)
    assert "stopped by an internal error" in gateway.log and "Private" not in gateway.log
    (gateway.folder / "log").write_text("")  # this crash was wanted
