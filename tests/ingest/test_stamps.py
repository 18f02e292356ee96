"""The fields that the gateway sets."""

import asyncio
import re
import uuid
from datetime import datetime, timedelta

from tests.harness import track

FUTURE, LATER = "2041-05-01T10:00:00.000Z", "2041-05-01T12:00:30.250+02:00"
DELAY = timedelta(seconds=30.25)


def age(event):
    return datetime.fromisoformat(event["receivedAt"]) - datetime.fromisoformat(event["timestamp"])


async def test_a_device_clock_is_corrected_and_a_server_clock_is_trusted(gateway, receiver):
    await gateway.start()
    sent_late = {"sentAt": LATER}
    for path, body in (
        ("/v1/track", track() | {"originalTimestamp": FUTURE} | sent_late),
        ("/v1/t", track() | {"timestamp": FUTURE} | sent_late),
        ("/v1/b", {"batch": [track() | {"timestamp": FUTURE}], "timestamp": "x"} | sent_late),
        ("/v1/track", track() | {"originalTimestamp": FUTURE[:-1], "timestamp": 5} | sent_late),
        ("/v1/track", track() | {"timestamp": FUTURE} | sent_late),
        ("/v1/t", track() | {"timestamp": FUTURE}),
        ("/v1/track", track() | {"originalTimestamp": FUTURE, "sentAt": "yesterday"}),
        ("/v1/track", track() | {"timestamp": "soon", "receivedAt": FUTURE}),
    ):
        await gateway.post(path, body)

    events = await receiver.wait_for(8)
    assert [age(event) for event in events[:4]] == [DELAY] * 4
    assert [event["originalTimestamp"] for event in events[:3]] == [FUTURE] * 3
    assert {(e["timestamp"], e["originalTimestamp"]) for e in events[4:7]} == {(FUTURE, FUTURE)}
    assert events[7]["timestamp"] == events[7]["originalTimestamp"] == events[7]["receivedAt"]
    assert re.fullmatch(r"20[23]\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", events[7]["receivedAt"])


async def test_times_at_the_edge_of_the_calendar_are_kept_as_sent(gateway, receiver):
    await gateway.start()
    first, last = "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"
    pairs = [(first, last), (last, first), (first, first)]
    await gateway.send(*(track() | {"originalTimestamp": a, "sentAt": b} for a, b in pairs))

    events = await receiver.wait_for(3)
    assert [event["timestamp"] for event in events[:2]] == [first, last]
    assert [event["originalTimestamp"] for event in events] == [first, last, first]


async def test_ids_become_text_and_a_missing_message_id_is_made_up(gateway, receiver):
    await gateway.start()
    await gateway.send(
        track() | {"userId": 42, "messageId": 7},
        track() | {"userId": None, "anonymousId": "a", "messageId": " "},
        track() | {"userId": "undefined"},
        track() | {"userId": "\u200b ", "anonymousId": ""},
    )

    ledger = await gateway.settled()
    numeric, blank, junk = receiver.events
    assert (numeric["userId"], numeric["messageId"]) == ("42", "7")
    assert uuid.UUID(blank["messageId"]).version == 4
    assert (junk["userId"], ledger["repairs"]) == ("undefined", {"junk_user_id": 1})
    assert ledger["reasons"]["rejected"] == {"no_identity": 1}


async def test_the_envelope_is_merged_by_key_and_the_event_wins(gateway, receiver):
    await gateway.start()
    own = {"context": {"locale": "de", "app": {"name": "own"}}, "sentAt": FUTURE}
    shared = {
        "context": {"locale": "en", "ip": "::1", "app": {"build": 1}},
        "integrations": {"A": True},
    }
    await gateway.post("/v1/batch", {"batch": [track() | own, track()], "sentAt": LATER} | shared)

    first, second = await receiver.wait_for(2)
    assert first["context"] == {"locale": "de", "ip": "::1", "app": {"name": "own"}}
    assert shared.items() <= second.items()
    assert (first["sentAt"], second["sentAt"]) == (FUTURE, LATER)


async def test_single_events_that_arrive_together_keep_their_own_facts(gateway, receiver):
    gateway.config["trusted_proxies"] = ["127.0.0.1"]
    await gateway.start()

    async def send(n):
        odd = [{}, {"custom": 1}, {"userId": None}, {"context": {}}][n % 4]
        event = track(n=n) | {"context": {"n": n}} | odd
        path = "/v1/page" if n % 3 else "/v1/track"
        return await gateway.post(path, event, headers={"X-Forwarded-For": f"10.0.0.{n}"})

    assert {answer.status for answer in await asyncio.gather(*map(send, range(200)))} == {200}
    assert (await gateway.settled())["rejected"] == 50
    assert {(e["properties"]["n"], e["type"], e["request_ip"]) for e in receiver.events} == {
        (n, "page" if n % 3 else "track", f"10.0.0.{n}") for n in range(200) if n % 4 != 2
    }
