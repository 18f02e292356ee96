"""A backtest's prediction is what the gateway then does."""

import base64
from collections import Counter

import pytest

from tests.harness import track
from tests.quality.traffic import PLAN, key_of, send_all, traffic

BACKTEST = "POST /v2/backtests"
DRAFT = PLAN.replace("coupon: [string, null]", "coupon: string").replace(
    "page: {}",
    "page: {message: {properties: {context: {maxProperties: 2}, name: {enum: [p1, p2]}}}}",
)


def as_file(text):
    return {"name": "draft.yaml", "content": base64.b64encode(text.encode()).decode()}


@pytest.mark.parametrize(
    ("plan", "settings"),
    [
        (PLAN, {"other_violations": "drop"}),
        (DRAFT, {"mode": "strict"}),
        (DRAFT, {"unplanned_properties": "omit", "propagate_errors": False}),
    ],
    ids=["settings", "both", "no propagation"],
)
async def test_the_prediction_equals_what_the_gateway_then_does(
    gateway, admin, receiver, plan, settings
):
    gateway.use_plan(PLAN, unplanned_properties="omit")
    await gateway.start()
    await send_all(gateway, events := [event for event, _ in traffic(1500)])
    predicted = await admin.job(
        BACKTEST, {"source": "shop", "file": as_file(plan), "settings": settings}
    )
    before = await gateway.settled()

    await admin.upload(plan)
    await admin("PUT /v2/sources/shop/settings", settings)
    await send_all(
        gateway, [event | {"messageId": f"again-{event['messageId']}"} for event in events]
    )
    after = await gateway.settled()

    def effects(prefix):
        got = {event["messageId"]: event for event in receiver.events}
        pairs = [(event, got.get(prefix + event["messageId"])) for event in events]
        trimmed = {
            e["messageId"] for e, out in pairs if out and out["properties"] != e["properties"]
        }
        return {e["messageId"] for e, out in pairs if not out}, trimmed

    (was_dropped, was_trimmed), (dropped, trimmed) = effects(""), effects("again-")
    violating = after["violating"] - before["violating"]
    assert predicted["draft"] == {
        "violating": violating,
        "trimmed": len(trimmed),
        "dropped": len(dropped),
    }
    assert predicted["now"] == {
        "violating": before["violating"],
        "trimmed": len(was_trimmed),
        "dropped": 0,
    }
    newly = Counter(key_of(e) for e in events if e["messageId"] in dropped - was_dropped)
    assert (
        +Counter({(e["type"], e["name"]): e["newly"]["dropped"] for e in predicted["events"]})
        == newly
    )


async def test_it_names_the_app_and_fails_past_a_threshold(gateway, admin):
    gateway.use_plan(PLAN)
    await gateway.start()

    def order(version, total):
        return track(order_id="1", total=total) | {"context": {"app": {"version": version}}}

    await gateway.send(*(order("4.1", 1) for _ in range(31)), order("4.2", "1"))
    command = ("backtest", "shop", "other_violations=drop", "--max-dropped")

    over = await gateway.cli(*command, "3%")
    assert over.returncode == 1
    assert "would drop 3.1% of Order Completed, all from app 4.2" in over.stdout
    assert (await gateway.cli(*command, "4%")).returncode == 0
    assert '"total": "1"' in (await gateway.cli("event", "31")).stdout


async def test_it_uses_the_chosen_version_whatever_an_event_is_stamped_with(gateway, admin):
    gateway.use_plan(PLAN)
    await gateway.start()
    await admin("DELETE /v2/catalog/tracking-plans/Shop/events/Refunded")
    await gateway.send(track("Refunded") | {"context": {"ruddertyper": {"trackingPlanVersion": 1}}})

    for version, violating in ((1, 0), (2, 1)):
        result = await admin.job(BACKTEST, {"source": "shop", "version": version})
        assert result["draft"]["violating"] == violating
