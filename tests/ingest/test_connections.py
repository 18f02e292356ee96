"""HTTP as it looks on the socket."""

import asyncio
import json
import re
from base64 import b64encode

import pytest

from tests.harness import KEY, track, until


def head(*lines, version="1.1", key=KEY):
    start, secret = f"POST /v1/track HTTP/{version}", b64encode(f"{key}:".encode()).decode()
    lines = [start, "Host: localhost", f"Authorization: Basic {secret}", *lines]
    return "\r\n".join([*lines, "", ""]).encode()


def request(*lines, version="1.1", body=None):
    body = body or json.dumps(track()).encode()
    return head(f"Content-Length: {len(body)}", *lines, version=version) + body


async def reply(reader):
    text = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"Content-Length: (\d+)", text)
    return text + await reader.readexactly(int(length[1]) if length else 0)


@pytest.fixture
async def connect(gateway):
    writers = []

    async def connect(data):
        reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
        writers.append(writer)
        writer.write(data)
        return reader, writer

    yield connect
    for writer in writers:
        writer.close()


async def test_pipelined_requests_are_answered_and_stored_in_order(gateway, receiver, connect):
    await gateway.start()
    requests = [request() for _ in range(100)]
    reader, _ = await connect(b"".join(requests) + request("Connection: close"))

    assert (await reader.read()).count(b"HTTP/1.1 200 OK") == 101
    await receiver.wait_for(101)
    assert receiver.ids[:100] == [re.search(rb'"(m\d+)"', r)[1].decode() for r in requests]


async def test_each_kind_of_single_event_gets_its_own_answer_on_busy_connections(gateway, connect):
    await gateway.start()

    async def converse():
        reader, writer = await connect(b"")
        statuses = []
        odd = json.dumps(track() | {"tenant": 1}).encode()
        for body in (None, odd, b"{", None) * 5:
            writer.write(request("Origin: https://shop.test", body=body))
            text = await reply(reader)
            assert b"Allow-Origin: https://shop.test" in text
            statuses.append(int(text.split()[1]))
        return statuses

    assert await asyncio.gather(*(converse() for _ in range(8))) == [[200, 200, 400, 200] * 5] * 8
    ledger = await gateway.ledger()
    assert (ledger["accepted"], ledger["duplicate"], ledger["rejected"]) == (88, 32, 40)


async def test_chunks_expectations_old_clients_and_big_cookies(gateway, connect):
    await gateway.start()
    body = json.dumps(track()).encode()
    reader, writer = await connect(head("Transfer-Encoding: chunked", "Expect: 100-continue"))
    assert await reply(reader) == b"HTTP/1.1 100 Continue\r\n\r\n"
    for chunk in (body[:9], body[9:], b""):
        writer.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
    assert b" 200 " in await reply(reader)

    writer.write(b"HEAD /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert b" 200 " in await reader.readuntil(b"\r\n\r\n")
    writer.write(request("Cookie: " + "c" * 20_000, "Upgrade: h2c", "Connection: Upgrade"))
    assert (await reply(reader)).startswith(b"HTTP/1.1 200 ")
    writer.write(request("Connection: keep-alive", version="1.0"))
    assert b"Connection: keep-alive" in await reply(reader)
    writer.write(request(version="1.0"))
    assert (await reader.read()).endswith(b'{"success":true}')
    assert (await gateway.ledger())["accepted"] == 4


async def test_a_beacon_that_hangs_up_at_once_is_still_stored(gateway, receiver, connect):
    await gateway.start()
    for _ in range(20):
        _, writer = await connect(request())
        writer.close()

    assert len(await receiver.wait_for(20)) == 20


async def test_what_is_not_http_gets_a_400(gateway, connect):
    await gateway.start()
    for junk in (b"\x16\x03\x01 hello\r\n\r\n", request("Origin: a\rX-Injected: 1")):
        reader, _ = await connect(junk)
        answer = await reader.read()
        assert answer.startswith(b"HTTP/1.1 400 ") and b"X-Injected" not in answer


async def test_a_stalled_body_is_cut_off_and_holds_up_nobody(gateway, connect):
    gateway.config["read_timeout"] = "300ms"
    await gateway.start()
    reader, _ = await connect(head("Content-Length: 100") + b'{"')
    await gateway.send(track())

    assert (await reader.read()).startswith(b"HTTP/1.1 408 ")
    assert (await gateway.ledger())["received"] == 1


async def test_a_body_that_is_cut_short_stores_nothing(gateway, connect):
    await gateway.start()
    _, writer = await connect(request()[:-1])
    writer.close()

    async def refused():
        return (await gateway.ledger())["refused"]

    assert await until(refused) == {"incomplete": 1}
    assert (await gateway.ledger())["received"] == 0


async def test_a_wrong_key_or_size_is_refused_before_the_body_is_read(gateway, connect):
    await gateway.start()
    reader, _ = await connect(head("Content-Length: 99", key="wrong"))
    assert b" 401 " in await reply(reader)
    reader, _ = await connect(head("Content-Length: 99000000"))
    assert b" 413 " in await reply(reader)


async def test_bytes_in_flight_are_capped_and_small_requests_still_pass(gateway, connect):
    gateway.config["read_timeout"] = "60s"
    await gateway.start()
    giant = head("Content-Length: 10000000") + b" " * 9_000_000
    replies = [asyncio.create_task(reply((await connect(giant))[0])) for _ in range(9)]
    done, waiting = await asyncio.wait(replies, return_when=asyncio.FIRST_COMPLETED)
    for task in waiting:
        task.cancel()

    answer = done.pop().result()
    assert b" 429 " in answer and b"Retry-After: 2" in answer and b"X-RateLimit-Reset: 2" in answer
    await gateway.send(track())
