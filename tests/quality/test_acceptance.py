"""Acceptance reports, set against an independent calculation."""

import asyncio
import io
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import openpyxl
import pytest

from tests.harness import run_cli, track
from tests.quality.traffic import PLAN, send_all, traffic

ACCEPT = "POST /v2/acceptance"


@pytest.fixture
async def shop(gateway, admin):
    gateway.use_plan(PLAN, mode="strict")
    await gateway.start()
    return admin


def statuses(report):
    return {event["name"] or event["type"]: event["status"] for event in report["events"]}


def reasons(report, name):
    (event,) = [e for e in report["events"] if (e["name"] or e["type"]) == name]
    return {(r["code"], r["property"]): r["count"] for r in event["reasons"]}


def null_rates(report):
    (event,) = [e for e in report["events"] if e["name"] == "Order Completed"]
    return {p["path"]: p["nullRate"] for p in event["properties"]}


def share(objects, key, empty):
    return sum(one.get(key) in empty for one in objects) / len(objects)


async def test_counts_statuses_and_null_rates_are_those_of_the_events_as_sent(
    shop, gateway, tmp_path
):
    pairs = traffic(3000)
    await send_all(gateway, events := [event for event, _ in pairs])
    faults = Counter(fault for _, fault in pairs)
    orders = [
        e["properties"] for e in events if (e["type"], e["event"]) == ("track", "Order Completed")
    ]
    products = [product for order in orders for product in order["products"]]
    asked = {"source": "shop", "since": "1h", "nullThreshold": 0.6}

    report = await shop.job(ACCEPT, asked)
    assert (report["total"], report["passed"]) == (3000, False)
    assert statuses(report) == {
        **dict.fromkeys(("Order Completed", "order completed"), "abnormal"),
        **dict.fromkeys(("Refunded", "identify"), "no_data"),
        **dict.fromkeys(("Cart Viewed", "page", "alias"), "success"),
    }
    assert reasons(report, "order completed") == {("unplanned_event", ""): faults["misspelt"]}
    assert reasons(report, "Order Completed") == {
        ("unplanned_property", "debug"): faults["extra"],
        ("violation", "order_id"): faults["missing"],
        ("wrong_type", "total"): faults["type"],
        ("violation", "total"): faults["negative"],
        ("violation", "products[*].sku"): faults["nested"],
        ("never_reported", "gift_note"): None,
    }
    top = ("order_id", "total", "coupon", "gift_note", "debug", "products")
    assert null_rates(report) == {
        **{key: share(orders, key, [None]) for key in top},
        **{f"products[*].{key}": share(products, key, [None]) for key in ("sku", "size")},
        "products[*]": None,
    }
    assert "history does not cover" in report["warnings"][0]

    stricter = await shop.job(ACCEPT, asked | {"emptyIsNull": True, "requiredOnly": True})
    assert null_rates(stricter)["coupon"] == share(orders, "coupon", [None, ""]) > 0.6
    changed = (
        reasons(stricter, "Order Completed").keys() ^ reasons(report, "Order Completed").keys()
    )
    assert changed == {("null_rate", "coupon"), ("never_reported", "gift_note")}

    # Judged afresh under a later version, and offline, it is the same report.
    await shop("PUT /v2/catalog/tracking-plans/Shop", {"description": "Edited."})
    assert (await shop.job(ACCEPT, asked))["events"] == report["events"]
    (file := tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    options = ("--file", file, "--plan", gateway.folder / "plan.yaml", "--null-threshold", "60%")
    offline = await asyncio.to_thread(run_cli, "accept", *options, "--json")
    assert (offline.returncode, json.loads(offline.stdout)["events"]) == (1, report["events"])


async def test_the_scope_is_of_event_time_and_defaults_to_yesterday(shop, gateway):
    noon = datetime.now(UTC).replace(hour=12)

    def sent(days, version="4.1"):
        time = (noon + timedelta(days=days)).isoformat()
        return track("Refunded", order_id="1") | {
            "timestamp": time,
            "context": {"app": {"version": version}},
        }

    await gateway.send(sent(-2), sent(-1), sent(-1, "4.10"))
    await gateway.send(sent(3))

    async def total(**scope):
        return (await shop.job(ACCEPT, {"source": "shop", **scope}))["total"]

    day = (noon - timedelta(days=2)).date().isoformat()
    assert await total() == 2
    assert await total(since=day, until=day) == 1
    assert await total(since=(noon + timedelta(days=2)).isoformat()) == 1
    assert await total(filters=["context.app.version>4.9"]) == 1
    for wrong in (
        {"since": "last week"},
        {"since": "1h", "until": "2h"},
        {"filters": ["total"]},
        {"snice": "1h"},
    ):
        await shop(ACCEPT, {"source": "shop", **wrong}, 400)


async def test_user_acceptance_judges_each_users_latest_traits(shop, gateway):
    def identify(user, day, where="traits", **traits):
        event = track(user=user) | {"type": "identify", "timestamp": f"2025-01-0{day}T00:00:00Z"}
        return event | (
            {"traits": traits} if where == "traits" else {"context": {"traits": traits}}
        )

    await gateway.send(
        identify("mended", 2, "context", age=30),
        identify("mended", 1, tier="pro", age="thirty"),
        identify("bad", 1, tier="pro", age=1),
        identify("bad", 2, age="one", shoe=44),
        identify("ageless", 1, tier="free"),
    )
    report = await shop.job(ACCEPT, {"source": "shop", "subject": "users", "nullThreshold": 0.3})

    assert report["total"] == 3
    assert reasons(report, "identify") == {
        ("wrong_type", "age"): 1,
        ("unplanned_property", "shoe"): 1,
        ("null_rate", "age"): None,
    }


async def test_accept_is_a_release_gate(shop, gateway):
    async def status(*options):
        return (
            await gateway.cli("accept", "--source", "shop", "--since", "1h", *options)
        ).returncode

    assert await status() == 1  # nothing arrived
    await gateway.send(track("Refunded", order_id="1"))
    assert await status() == 0
    assert await status("--event", "Refunded", "--event", "Cart Viewed") == 1
    assert await status("--null-threshold", "5") == 2
    assert (await gateway.cli("accept", "--source", "shpo")).returncode == 2


async def test_reports_are_kept_and_export_with_names_as_text(shop, gateway, tmp_path):
    name = '=HYPERLINK("x")\x01<b>'
    await gateway.send(track(name), track("Refunded", order_id="1"))
    job = await shop(ACCEPT, {"source": "shop", "since": "1h"}, **await shop.as_role("editor"))
    await shop(f"GET /v2/jobs/{job['id']}?wait=25")
    await gateway.stop()
    await gateway.start()

    (kept,) = (await shop("GET /v2/jobs?kind=acceptance"))["data"]
    assert (kept["createdBy"], kept["conditions"]["since"], kept["passed"]) == (
        "editor",
        "1h",
        False,
    )
    workbook = await gateway.admin("GET", f"/v2/jobs/{job['id']}/export")
    cell = openpyxl.load_workbook(io.BytesIO(workbook.body))["Events"]["A2"]
    assert (cell.value, cell.data_type) == (name.replace("\x01", "\ufffd"), "s")
    assert (await gateway.cli("job", "export", job["id"], tmp_path / "r.xml")).returncode == 0
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["7", "1", "4"]


async def test_a_scan_can_be_cancelled_and_one_that_a_crash_ends_says_so(shop, gateway):
    asked = {"source": "shop", "since": "1h"}
    first, *_, last = [await shop(ACCEPT, asked) for _ in range(8)]
    assert (await shop(f"POST /v2/jobs/{last['id']}/cancel"))["status"] == "cancelled"
    waiting = await shop(ACCEPT, asked)
    gateway.kill()
    await gateway.start()

    assert (await shop(f"GET /v2/jobs/{waiting['id']}"))["status"] == "failed"
    await shop(f"GET /v2/jobs/{waiting['id']}/export", status=404)
    assert (await shop(f"GET /v2/jobs/{first['id']}"))["createdBy"]
