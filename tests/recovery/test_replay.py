"""The quarantine, and replaying out of it."""

import json
from collections import Counter

import pytest

from tests.harness import track, until
from tests.quality.traffic import PLAN, send_all

REPLAY = "POST /v2/quarantine/replay"


@pytest.fixture
async def shop(gateway, admin):
    gateway.use_plan(PLAN, unplanned_events="drop", other_violations="drop")
    await gateway.start()
    return admin


async def test_the_quarantine_is_browsed_and_exported_by_event_reason_and_time(shop, gateway):
    await gateway.send(*(track("New", n=n) for n in range(5)), track(), {"type": "track"})

    async def listed(query=""):
        return await shop(f"GET /v2/quarantine?{query}")

    everything = await listed("source=shop")
    assert {(g["event"], g["reason"]): g["count"] for g in everything["groups"]} == {
        ("New", "unplanned_events"): 5,
        ("Order Completed", "other_violations"): 1,
        ("", "no_event_name"): 1,
    }
    first = await listed("event=New&limit=3")
    second = await listed(f"event=New&limit=3&before={first['before']}")
    assert [e["payload"]["properties"]["n"] for e in first["data"] + second["data"]] == [
        4,
        3,
        2,
        1,
        0,
    ]
    totals = [
        (await listed(q))["total"]
        for q in ("outcome=rejected", "reason=other_violations", "until=1h")
    ]
    assert totals == [1, 1, 0]
    exported = (await gateway.admin("GET", "/v2/quarantine/export")).body.splitlines()
    assert list(map(json.loads, exported)) == everything["data"][::-1]
    await shop("GET /v2/quarantine?source=shpo", status=404)


async def test_events_that_now_pass_are_accepted_once_with_their_ids_and_times(
    shop, gateway, receiver
):
    new = track("New", user="ada", price=1.10) | {"originalTimestamp": "2025-01-01T00:00:00Z"}
    await gateway.send(new, track(), {"type": "track"})
    (held,) = (await shop("GET /v2/quarantine?event=New"))["data"]
    assert (await shop.job(REPLAY, {"source": "shop"}))["accepted"] == 0

    await shop.upload(PLAN.replace("events:", "events:\n  New: {properties: {price: number}}"))
    preview = await shop.job(REPLAY, {"source": "shop", "preview": True})
    assert (preview["accepted"], preview["total"], (await gateway.ledger())["accepted"]) == (
        1,
        3,
        0,
    )
    assert (await shop.job(REPLAY, {"source": "shop", "version": 1}))["accepted"] == 0
    for accepted in (1, 0):
        assert (await shop.job(REPLAY, {"source": "shop"}))["accepted"] == accepted
    await gateway.send(new)

    ledger = await gateway.settled()
    counted = ("received", "accepted", "dropped", "rejected", "duplicate", "replayed")
    assert [ledger[key] for key in counted] == [4, 1, 1, 1, 1, 1]
    assert (ledger["destinations"]["hook"]["delivered"], ledger["quarantine"]["events"]) == (1, 2)
    annotation = {"trackingPlanId": "Shop", "trackingPlanVersion": 2, "violationErrors": []}
    assert receiver.events == [held["payload"] | {"context": annotation}]
    assert (await shop("GET /v2/sources/shop/metrics"))["total"] == 2
    assert (await shop.job("POST /v2/acceptance", {"source": "shop", "until": "now"}))["total"] == 2
    assert (
        b'gateway_events_total{outcome="dropped",source="shop"} 2.0'
        in (await gateway.admin("GET", "/metrics")).body
    )

    async def verdicts():
        entries = (await gateway.admin("GET", "/v2/entities/user/ada")).json.get("entries", [])
        return [entry["verdict"] for entry in entries] == ["valid", "dropped"]

    await until(verdicts)


async def test_a_replay_that_is_killed_halfway_and_repeated_accepts_each_event_once(
    shop, gateway, receiver
):
    await send_all(gateway, events := [track("New") for _ in range(12_000)], 1000)
    await shop("PUT /v2/sources/shop/settings", {})
    await shop("POST /v2/destinations/hook/pause")
    await shop(REPLAY, {"source": "shop"})

    async def has_begun():
        return (await gateway.ledger())["accepted"]

    await until(has_begun)
    gateway.kill()
    await gateway.start()
    await shop(REPLAY, {"source": "shop"})
    await shop.job(REPLAY, {"source": "shop"})
    assert not receiver.events
    await shop("POST /v2/destinations/hook/resume")

    ledger = await gateway.settled()
    assert (ledger["accepted"], ledger["dropped"], ledger["quarantine"]["bytes"]) == (12_000, 0, 0)
    assert Counter(receiver.ids) == Counter(event["messageId"] for event in events)
