"""Metrics and the event audit of a running gateway."""

import asyncio
from collections import Counter

import aiohttp

from tests.harness import track, until
from tests.quality.traffic import FAULTS, PLAN, key_of, send_all, traffic

SHOP = "GET /v2/sources/shop"
COUNTS = ("total", "validated", "violating", "dropped")


def expected_counts(pairs):
    return {
        "total": len(pairs),
        "validated": sum(event["type"] != "alias" for event, _ in pairs),
        "violating": sum(fault is not None for _, fault in pairs),
        "dropped": sum(fault == "misspelt" for _, fault in pairs),
    }


def counts(row):
    return {key: row[key] for key in COUNTS}


async def test_every_count_equals_what_was_planted(gateway, admin):
    gateway.use_plan(PLAN, unplanned_events="drop", unplanned_properties="omit")
    await gateway.start()
    pairs = traffic(3000)
    events = [event for event, _ in pairs]
    await send_all(gateway, [*events, *events[:50], {"type": "track"}])

    for period, points in (("1d", 24), ("7d", 7), ("30d", 30)):
        totals = await admin(f"{SHOP}/metrics?period={period}")
        assert (counts(totals), len(totals["series"])) == (expected_counts(pairs), points)
    rows = (await admin(f"{SHOP}/events"))["data"]
    assert {(row["type"], row["name"]): counts(row) for row in rows} == {
        key: expected_counts([pair for pair in pairs if key_of(pair[0]) == key])
        for key in map(key_of, events)
    }
    assert all(bool(row["lastViolation"]) == bool(row["violating"]) for row in rows)

    listed = {(v["type"], v["property"]): v for v in (await admin(f"{SHOP}/violations"))["data"]}
    assert listed.keys() == set(FAULTS.values())
    for fault, kind in FAULTS.items():
        own = [event for event, planted in pairs if planted == fault]
        one = await admin(f"{SHOP}/violations/{listed[kind]['id']}")
        assert (one["count"], one["sdks"]) == (len(own), {"js 3": len(own)})
        assert one["appVersions"] == Counter(event["context"]["app"]["version"] for event in own)
        sent = [sample["payload"]["properties"] for sample in one["samples"]]
        assert sent == [event["properties"] for event in own[:-6:-1]]


async def test_a_violation_is_found_only_under_its_own_source_and_period(gateway, admin):
    gateway.use_plan(PLAN)
    gateway.config["sources"]["app"] = {"write_key": "app-key"}
    await gateway.start()
    await gateway.send(track())
    (listed,) = (await admin(f"{SHOP}/violations"))["data"]

    assert (await admin(f"{SHOP}/violations/{listed['id']}"))["source"] == "shop"
    assert (await admin(f"{SHOP}/violations?version=9"))["total"] == 0
    for path in (
        f"app/violations/{listed['id']}",
        f"shop/violations/{listed['id']}?version=9",
        "shop/violations/ffffffffffffffff",
        "shop/violations/none",
    ):
        assert (await gateway.admin("GET", f"/v2/sources/{path}")).status == 404


async def test_counts_are_filtered_by_plan_and_by_the_version_that_judged(gateway, admin):
    gateway.use_plan(PLAN)
    await gateway.start()
    await gateway.send(track(order_id="1"), track())
    await admin("DELETE /v2/catalog/tracking-plans/Shop/events/Refunded")
    pinned = track("Refunded") | {"context": {"ruddertyper": {"trackingPlanVersion": 1}}}
    await gateway.send(pinned, track("Refunded"))
    await admin("DELETE /v2/sources/shop/plan")
    await gateway.send(track())

    async def shown(query):
        return list(counts(await admin(f"{SHOP}/metrics?{query}")).values())

    assert await shown("") == [5, 4, 2, 0]
    assert await shown("plan=shop") == [4, 4, 2, 0]
    assert await shown("plan=Shop&version=1") == [3, 3, 1, 0]
    assert await shown("version=2") == [1, 1, 1, 0]
    await admin("GET /v2/sources/shpo/metrics", status=404)


async def test_counts_equal_the_ledger_after_a_kill_under_load(gateway, admin):
    gateway.use_plan(PLAN, unplanned_events="drop")
    gateway.source["destinations"] = []
    await gateway.start()
    events = [event for event, _ in traffic(20_000)]
    sending = asyncio.create_task(send_all(gateway, events))

    async def has_counted():
        return (await admin(f"{SHOP}/metrics"))["total"] > 2000

    await until(has_counted)
    await asyncio.sleep(0.02)
    gateway.kill()
    await asyncio.wait([sending])
    assert isinstance(sending.exception(), aiohttp.ClientError | None)
    await gateway.start()

    ledger, totals = await gateway.ledger(), await admin(f"{SHOP}/metrics")
    assert totals["total"] == ledger["accepted"] + ledger["dropped"]
    assert (totals["violating"], totals["dropped"]) == (ledger["violating"], ledger["dropped"])


async def test_the_audit_sets_what_was_sent_against_the_plan(gateway, admin):
    gateway.use_plan(PLAN)
    await gateway.start()
    rare = track(order_id="1", gift_note="once") | {"userId": "u"}
    odd = track("Application Opened", **{"a.b": [[{"c": None}]], "nul\0": 1})
    await send_all(gateway, [*(event for event, _ in traffic(3000)), rare, odd])

    events = {e["name"] or e["type"]: e for e in (await admin(f"{SHOP}/audit"))["data"]}
    assert {name: event["status"] for name, event in events.items()} == {
        **dict.fromkeys(("Order Completed", "Cart Viewed", "page"), "reported"),
        **dict.fromkeys(("Refunded", "identify"), "not_reported"),
        **dict.fromkeys(("order completed", "alias"), "unplanned"),
        "Application Opened": "preset",
    }

    def properties(name):
        return {p["path"]: (p["status"], *p["types"]) for p in events[name]["properties"]}

    assert properties("Order Completed") == {
        "order_id": ("reported", "string"),
        "total": ("reported", "number", "string"),
        "coupon": ("reported", "null", "string"),
        "gift_note": ("reported", "string"),
        "debug": ("unplanned", "boolean"),
        "products": ("reported", "array"),
        "products[*]": ("reported", "object"),
        "products[*].sku": ("reported", "string"),
        "products[*].size": ("reported", "string"),
    }
    assert properties("Refunded") == {"order_id": ("not_reported",)}
    assert properties("Cart Viewed")["#os"] == ("preset", "string")
    assert properties("Application Opened")['["a.b"][*][*].c'] == ("unplanned", "null")
    assert '["nul\\u0000"]' in properties("Application Opened")
