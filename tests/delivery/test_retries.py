"""What each answer of a destination leads to."""

import asyncio
import sqlite3
import time
from contextlib import closing

import msgspec
import pytest
import zstandard
from aiohttp import web

from gateway.delivery.courier import backoff
from gateway.delivery.destination import Delivered, Failed, Refused, Unavailable
from gateway.delivery.http import classify, parse_retry_after
from gateway.store.blocks import Copy
from tests.delivery.support import by_user, fates, ids, many, refusing, state_when
from tests.harness import track, until


@pytest.mark.parametrize(
    ("statuses", "meaning"),
    [
        ((200, 201, 202, 204, 299), Delivered),
        ((301, 302, 304, 307, 308, 401, 403, 404, 408, 429), Unavailable),
        ((500, 501, 502, 503, 504, 599), Failed),
        ((400, 405, 409, 410, 413, 422), Refused),
    ],
)
def test_every_status_has_its_meaning(statuses, meaning):
    assert {type(classify(status, 0)) for status in statuses} == {meaning}


def test_the_first_retry_is_within_a_second_and_none_is_over_a_minute_away():
    assert all(0 < backoff(0) <= 1 for _ in range(100))
    waits = {backoff(failures) for failures in range(20, 5000)}
    assert len(waits) > 100 and min(waits) >= 30 and max(waits) <= 60


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("Thu, 01 Jan 1970 00:02:00 GMT", 20), ("9" * 30, 3600), ("-1", 0), ("soon", 0)],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert parse_retry_after(header, now=100) == seconds


async def test_an_outage_of_any_kind_makes_no_dead_letters(gateway, receiver):
    statuses = (302, 307, 401, 403, 404, 408, 429, 500, 502, 503)
    names = [str(status) for status in statuses]
    gateway.source["destinations"] = names
    gateway.config["destinations"] = {
        name: gateway.destination | {"url": receiver.url + name} for name in names
    }
    receiver.answer = lambda delivery: int(delivery.path[1:])
    await gateway.start()
    await gateway.send(*(events := many(6, users=3)))
    for name in names:
        state = await state_when(gateway, lambda state: state["failed_attempts"] >= 5, name)
        assert (state["state"], state["error"], state["pending"]) == ("failing", f"HTTP {name}", 6)

    receiver.answer = 204

    for name in names:
        assert await fates(gateway, name) == {"delivered": 6}
        taken = [a for a in receiver.attempts if a.path == f"/{name}" and a.status == 204]
        assert by_user(event for a in taken for event in a.events) == by_user(events)


async def test_a_destination_that_is_not_listening_yet_gets_everything_later(gateway, receiver):
    await receiver.stop()
    await gateway.start()
    await gateway.send(*(events := many(3)))
    await state_when(gateway, lambda state: state["error"] == "ClientConnectorError")

    await receiver.start()

    assert ids(await receiver.wait_for(3)) == ids(events)


async def test_a_redirect_is_not_followed(gateway, receiver, make_receiver):
    elsewhere = await make_receiver()
    receiver.answer = lambda _: web.Response(status=307, headers={"Location": elsewhere.url})
    await gateway.start()
    await gateway.send(track())

    state = await state_when(gateway, lambda state: state["failed_attempts"] >= 2)

    assert (state["pending"], elsewhere.attempts) == (1, [])


async def test_retry_after_is_obeyed(gateway, receiver):
    times = []

    def answer(_):
        times.append(time.monotonic())
        return 200 if len(times) > 1 else web.Response(status=429, headers={"Retry-After": "1"})

    receiver.answer = answer
    await gateway.start()
    await gateway.send(track())
    await receiver.wait_for(1)

    assert times[1] - times[0] >= 1


async def test_a_destination_that_hangs_times_out_and_holds_up_no_other(
    gateway, receiver, make_receiver
):
    stuck, release = await make_receiver(), asyncio.Event()

    async def hang(_):
        await release.wait()
        return 200

    stuck.answer = hang
    gateway.config["destinations"] |= {
        "patient": {"type": "webhook", "url": stuck.url, "timeout": "1h"},
        "hasty": {"type": "webhook", "url": stuck.url, "timeout": "200ms"},
    }
    gateway.source["destinations"] += ["patient", "hasty"]
    await gateway.start()
    await gateway.send(track())
    await state_when(gateway, lambda state: "Timeout" in (state["error"] or ""), "hasty")
    await gateway.send(track())

    await receiver.wait_for(2)
    assert stuck.events == []
    release.set()
    assert await fates(gateway, "patient") == await fates(gateway, "hasty") == {"delivered": 2}


@pytest.mark.parametrize("hangs_up", [True, False])
async def test_a_200_counts_even_if_its_body_never_ends(gateway, hangs_up):
    writers = []

    async def answer(reader, writer):
        writers.append(writer)
        await reader.readuntil(b"]}")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nok")
        if hangs_up:
            writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    gateway.destination["url"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
    await gateway.start()
    await gateway.send(track())

    assert await fates(gateway) == {"delivered": 1}
    assert len(writers) == 1
    writers[0].close()
    server.close()


@pytest.mark.parametrize("status", [400, 500])
async def test_an_event_that_always_fails_becomes_the_only_dead_letter(gateway, receiver, status):
    events = many(30, users=4)
    poison = events[11]
    receiver.answer = refusing(status, [poison])
    await gateway.start()
    await gateway.send(*events)

    assert await fates(gateway) == {"delivered": 29, "dead": 1}
    assert by_user(receiver.events) == by_user(event for event in events if event is not poison)
    alone = [a for a in receiver.attempts if ids(a.events) == ids([poison])]
    assert len(alone) >= (3 if status == 500 else 1)
    await gateway.stop()
    with closing(sqlite3.connect(gateway.data / "log.db")) as db:
        [(reason, record)] = db.execute("SELECT reason, record FROM dead_letters")
    copy = msgspec.msgpack.decode(zstandard.decompress(record), type=Copy)
    assert reason == f"HTTP {status}"
    assert msgspec.json.decode(copy.payload).items() >= poison.items()


async def test_a_failing_event_does_not_block_its_own_user_for_good(gateway, receiver):
    events = many(3)
    receiver.answer = refusing(500, events[:1])
    await gateway.start()
    await gateway.send(*events)

    assert await fates(gateway) == {"delivered": 2, "dead": 1}
    assert receiver.ids == ids(events[1:])


async def test_a_lone_failing_event_waits_until_another_shows_that_the_destination_works(
    gateway, receiver
):
    receiver.answer = refusing(500, [poison := track()])
    await gateway.start()
    await gateway.send(poison)
    state = await state_when(gateway, lambda state: state["failed_attempts"] >= 5)
    assert (state["dead"], state["pending"]) == (0, 1)

    await gateway.send(track(user="other"))

    assert await fates(gateway) == {"delivered": 1, "dead": 1}


async def test_a_batch_that_is_too_large_is_split_until_it_fits(gateway, receiver):
    receiver.answer = lambda delivery: 413 if len(delivery.events) > 4 else 200
    await gateway.start()
    await gateway.send(*(events := many(50)))

    assert await fates(gateway) == {"delivered": 50}
    assert receiver.ids == ids(events)


async def refuse_for_a_while(gateway, receiver, events):
    receiver.answer = refusing(400, events)
    await gateway.start()
    await gateway.send(*events)
    await until(lambda: "refuses every event" in gateway.log)
    state = await state_when(gateway, lambda state: state["failed_attempts"] > len(events) + 6)
    assert (state["dead"], state["pending"]) == (0, len(events))


async def test_twenty_refusals_in_a_row_are_an_outage(gateway, receiver):
    await refuse_for_a_while(gateway, receiver, events := many(30))

    receiver.answer = 200

    assert await fates(gateway) == {"delivered": 30}
    assert receiver.ids == ids(events)


async def test_a_run_of_refusals_becomes_dead_letters_once_a_later_event_succeeds(
    gateway, receiver
):
    await refuse_for_a_while(gateway, receiver, many(30))

    await gateway.send(track())

    assert await fates(gateway) == {"delivered": 1, "dead": 30}
