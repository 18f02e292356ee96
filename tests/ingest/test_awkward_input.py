"""One bad value costs at most its own event, wherever in the event it is."""

import gzip
import json
import sqlite3
from contextlib import closing

import msgspec
import pytest
import zstandard

from gateway.store.blocks import Copy
from tests.harness import track

PLAN = "events: {Order Completed: {properties: {v: any, plan: string}}}"
PLACES = ("properties", "traits", "context", "integrations", "custom")


def holding(value, place):
    event = json.dumps(track() | {place: {"v": "VALUE"}}).encode()
    return event.replace(b'"VALUE"', value)


def batch(*events):
    return b'{"batch":[%b]}' % b",".join(events)


def nested(levels):
    return b"[" * levels + b"]" * levels


async def send_everywhere(gateway, value):
    """In each place, alone and between two good events. Returns the ledger."""
    for place in PLACES:
        good = [json.dumps(track(good=True)).encode() for _ in range(2)]
        body = batch(good[0], holding(value, place), good[1])
        assert (await gateway.post("/v1/batch", body)).status == 200
        assert (await gateway.post("/v1/track", holding(value, place))).status == 200
    return await gateway.settled()


def quarantine(gateway):

    with closing(sqlite3.connect(gateway.data / "log.db")) as db:
        rows = db.execute("SELECT record FROM quarantine ORDER BY id").fetchall()
    return [msgspec.msgpack.decode(zstandard.decompress(row), type=Copy).note for (row,) in rows]


@pytest.mark.parametrize("plan", [PLAN, None])
async def test_mendable_values_are_mended_and_counted(gateway, receiver, plan):
    if plan:
        gateway.use_plan(plan)
    await gateway.start()
    for value, expected in (
        (rb'"hi \ud83d"', "hi \ufffd"),
        (rb'"\\ud83d \ud83d\ude00 NaN"', "\\ud83d 😀 NaN"),
        (b'"a\xff\xfeb"', "a\ufffd\ufffdb"),
        (rb'"a\u0000b"', "a\0b"),
        (b"NaN", None),
        (b"-Infinity", None),
        (b"1e999", None),
        (b"[\r\n 1,\n 2]", [1, 2]),
    ):
        receiver.events.clear()
        ledger = await send_everywhere(gateway, value)
        found = [e[p]["v"] for e in receiver.events for p in PLACES if "v" in e.get(p, ())]
        assert (found, len(receiver.events)) == ([expected] * 10, 20)

    assert ledger["repairs"] == {"invalid_utf8": 10, "lone_surrogate": 10, "non_finite_number": 30}
    assert not any(b"\n" in d.body or b"\r" in d.body for d in receiver.attempts)


async def test_numbers_keep_their_digits(gateway, receiver):
    gateway.use_plan(PLAN)
    await gateway.start()
    for digits in (b"1180591620717411303424", b"0.12345678901234567890123", b"1e-400"):
        await send_everywhere(gateway, digits)
        assert (
            sum(
                d.body.count(b'"v": ' + digits) + d.body.count(b'"v":' + digits)
                for d in receiver.attempts
            )
            == 10
        )


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"9" * 5000, "undecodable"),
        (nested(63), "too_deep"),
        (nested(2000), "too_deep"),
        (b'{"a":' * 70 + b'"]]]}}}"' + b"}" * 70, "too_deep"),
        (b'"%b"' % (b"x" * 1_000_000), "too_large"),
    ],
    ids=["digits", "65 levels", "2000 levels", "objects", "1 MB"],
)
async def test_what_cannot_be_carried_is_quarantined_alone(gateway, receiver, value, reason):
    gateway.use_plan(PLAN)
    await gateway.start()
    ledger = await send_everywhere(gateway, value)

    assert ledger["reasons"]["rejected"] == {reason: 10}
    assert [event["properties"] for event in receiver.events] == [{"good": True}] * 10


async def test_64_levels_are_carried(gateway):
    await gateway.start()
    assert (await send_everywhere(gateway, nested(62)))["accepted"] == 20


async def test_a_poison_event_is_kept_as_sent_with_its_index(gateway, receiver):
    await gateway.start()
    nobody = {"type": "track", "event": "x", "properties": {"a": 1}}
    await gateway.send(track(), 7, nobody, track() | {"type": "Track"}, track(" "), track())
    assert (await gateway.post("/v1/track", b'{"event": oops')).status == 400
    await gateway.settled()
    await gateway.stop()

    assert len(receiver.events) == 2
    notes = quarantine(gateway)
    assert [(note.reason, note.detail[:7]) for note in notes[:4]] == [
        ("not_an_object", "event 1"),
        ("no_identity", "event 2"),
        ("unknown_type", "event 3"),
        ("no_event_name", "event 4"),
    ]
    assert json.loads(notes[1].original) == nobody
    assert notes[4].original == b'{"event": oops'


async def test_a_byte_order_mark_is_stripped(gateway):
    await gateway.start()
    await gateway.post("/v1/track", b"\xef\xbb\xbf" + json.dumps(track()).encode())

    ledger = await gateway.ledger()
    assert (ledger["accepted"], ledger["repairs"]) == (1, {"byte_order_mark": 1})


async def test_no_unvalidated_duplicate_and_no_key_of_ours_is_forwarded_twice(gateway, receiver):
    gateway.use_plan(PLAN)
    await gateway.start()
    for context in (
        b'{"violationErrors":["mine"]}',
        rb'{"\u0076iolationErrors":1}',
        b"{ }",
        b"null",
    ):
        await gateway.post(
            "/v1/track",
            b'{"userId":"a","userId":"b","event":"Order Completed","receivedAt":"x",'
            b'"properties":{"plan":1,"plan":"pro"},"context":%b}' % context,
        )

    for event in await receiver.wait_for(4):
        assert (event["userId"], event["context"]["violationErrors"]) == ("b", [])
    forwarded = b"".join(delivery.body for delivery in receiver.attempts)
    for key in (b'"plan":', b'"userId"', b'"receivedAt"', b"iolationErrors"):
        assert forwarded.count(key) == 4


async def test_broken_gzip_is_a_400_and_stores_nothing(gateway):
    await gateway.start()
    plain = json.dumps({"batch": [track()]}).encode()
    packed = gzip.compress(plain)
    for body in (plain, packed[:-8] + b"\0" * 8, packed[:-4], packed[:30]):
        answer = await gateway.post("/v1/batch", body, headers={"Content-Encoding": "gzip"})
        assert (answer.status, answer.json["code"]) == (400, "invalid_gzip")

    assert (await gateway.ledger())["received"] == 0


async def test_requests_past_a_limit_get_413_and_those_at_it_pass(gateway):
    await gateway.start()
    tiny = b'{"type":"alias","userId":"u"}'
    for body, code in (
        (b" " * (200 << 20), "too_large"),
        (batch(*[b"0"] * 5_000_000), "too_many_events"),
        (batch(*[tiny] * 50_001), "too_many_events"),
        (batch(*[tiny] * 2000)[:-1] + b',"context":{"a":"%b"}}' % (b"x" * 10_000), "too_large"),
    ):
        packed = gzip.compress(body, 1)
        answer = await gateway.post("/v1/batch", packed, headers={"Content-Encoding": "gzip"})
        assert (answer.status, answer.json["code"]) == (413, code)
    assert (await gateway.post("/v1/batch", batch(*[tiny] * 50_000))).status == 200

    ledger = await gateway.ledger()
    assert ledger["received"] == ledger["accepted"] == 50_000


async def test_a_retry_storm_is_counted_but_does_not_fill_the_log(gateway):
    await gateway.start()
    for _ in range(100):
        await gateway.post("/v1/track", track(), "wrong")
    await gateway.send(track())

    assert (await gateway.ledger())["refused"] == {"invalid_write_key": 100}
    assert gateway.log.count("refused a request") < 10
