"""What support sees of an order, through the real process."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

import aiohttp

from tests.harness import track, until

PLAN = """
name: Shop
events:
  Order Completed:
    properties:
      order_id: {type: string, required: true}
      total: number
"""
ORDERS = {"entity": "order", "paths": ["properties.order_id"]}


async def timeline(gateway, entity, value, condition=lambda entries: True):
    async def look():
        answer = await gateway.admin("GET", f"/v2/entities/{entity}/{quote(value, safe='')}")
        return answer.status == 200 and condition(answer.json["entries"]) and answer.json

    return await until(look, f"{entity} {value}")


def states(entry):
    return {delivery["destination"]: delivery["state"] for delivery in entry["deliveries"]}


async def test_an_entry_shows_its_verdict_and_leads_to_its_payload(gateway):
    gateway.config["trackers"] = {"orders": ORDERS}
    gateway.use_plan(PLAN, mode="strict")
    await gateway.start()
    good, extra = track(order_id="A/1"), track(order_id="A/1", debug=True)
    unplanned, nobody = track("Refund", order_id="A/1"), track(user=None, order_id="A/1")
    await gateway.send(good, extra)
    await gateway.send(unplanned, nobody)
    await gateway.settled()

    found = await timeline(gateway, "order", "A/1", lambda entries: len(entries) == 4)

    entries = found["entries"]
    assert [(e["messageId"], e["verdict"], states(e)) for e in entries] == [
        (nobody["messageId"], "rejected", {}),
        (unplanned["messageId"], "dropped", {}),
        (extra["messageId"], "violating", {"hook": "delivered"}),
        (good["messageId"], "valid", {"hook": "delivered"}),
    ]
    assert [request["entries"] for request in found["requests"]] == [[0, 1], [2, 3]]
    assert entries[0]["reason"].startswith("no_identity")
    assert (entries[1]["event"], entries[1]["violations"][0]["type"]) == (
        "Refund",
        "Unplanned-Event",
    )
    assert entries[3]["deliveries"][0]["time"] >= entries[3]["time"]
    stored = [(await gateway.admin("GET", entry["payload"])).json for entry in entries]
    assert [event["payload"]["messageId"] for event in stored] == [e["messageId"] for e in entries]
    assert stored[2]["payload"]["properties"]["debug"] is True
    assert stored[2]["forwarded"]["properties"] == {"order_id": "A/1"}


async def test_each_destination_says_what_became_of_the_event(gateway, receiver, make_receiver):
    down, picky = await make_receiver(), await make_receiver()
    down.answer = 503
    picky.answer = lambda sent: 400 if b'"bad"' in sent.body else 200
    gateway.config["destinations"] |= {
        "down": gateway.destination | {"url": down.url},
        "picky": gateway.destination | {"url": picky.url, "lanes": 3},
        "pages": gateway.destination | {"include": {"types": ["page"]}},
    }
    gateway.source["destinations"] = list(gateway.config["destinations"])
    sends = {"direction": "send", "destinations": ["picky"], "message": "to {{ meta.destination }}"}
    gateway.config["trackers"] = {"in": ORDERS, "out": ORDERS | sends}
    await gateway.start()
    await gateway.send(track(order_id="bad"), track(order_id="good"))

    expected = {"hook": "delivered", "down": "pending", "picky": "dead", "pages": "filtered"}
    found = await timeline(gateway, "order", "bad", lambda e: states(e[-1]) == expected)
    sent, received = found["entries"]
    assert (sent["direction"], sent["success"], sent["message"]) == ("send", False, "to picky")
    assert (received["direction"], received["success"]) == ("receive", True)

    await gateway.admin("POST", "/v2/destinations/down/discard")
    await gateway.admin("POST", "/v2/destinations/hook/discard")
    expected |= {"down": "discarded", "picky": "delivered"}
    await timeline(gateway, "order", "good", lambda entries: states(entries[-1]) == expected)
    down.answer = 200
    await gateway.send(track(order_id="late"))
    await timeline(gateway, "order", "late", lambda e: states(e[-1])["down"] == "delivered")


async def test_single_events_are_requests_of_their_own(gateway):
    await gateway.start()
    await asyncio.gather(*(gateway.post("/v1/track", track()) for _ in range(10)))

    found = await timeline(gateway, "user", "u1", lambda entries: len(entries) == 10)

    assert len(found["requests"]) == 10


async def test_a_miss_says_what_was_searched(gateway):
    await gateway.start()

    miss = await gateway.admin("GET", "/v2/entities/user/nobody")
    typo = await gateway.admin("GET", "/v2/entities/usr?prefix=a")

    assert miss.status == typo.status == 404
    assert miss.json["message"].startswith('no user "nobody" was seen from 20')
    assert '"user"' in typo.json["message"]
    assert (await gateway.admin("GET", "/v2/events/7")).status == 404


async def test_after_kills_under_load_every_acknowledged_event_is_indexed_once(gateway):
    gateway.config |= {"trackers": {"orders": ORDERS}, "tracking": {"entries": 1000}}
    acknowledged = {}

    async def load(name):
        with suppress(aiohttp.ClientError):
            for number in range(1000):
                user = f"{name}-{number}"
                events = [track(user=user, order_id=user) for _ in range(20)]
                await gateway.send(*events)
                acknowledged[user] = [event["messageId"] for event in events][::-1]

    async def types():
        return {
            t["name"]: t["entries"]
            for t in (await gateway.admin("GET", "/v2/entities")).json["types"]
        }

    for round_ in range(3):
        await gateway.start()
        before, indexed = len(acknowledged), await types()
        senders = [asyncio.create_task(load(f"{round_}.{n}")) for n in range(4)]

        async def is_midway(before=before, indexed=indexed):
            return len(acknowledged) > before + 40 and await types() != indexed

        await until(is_midway)
        gateway.kill()
        await asyncio.gather(*senders)
    await gateway.start()
    stored = (await gateway.ledger())["accepted"]

    async def has_all():
        return await types() == {"order": stored, "user": stored}

    await until(has_all, "the index to hold each event once")
    for user in [*acknowledged][:: len(acknowledged) // 60 + 1] + [*acknowledged][-8:]:
        for entity in ("user", "order"):
            found = await timeline(gateway, entity, user)
            assert [entry["messageId"] for entry in found["entries"]] == acknowledged[user]
