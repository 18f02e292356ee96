"""Plans from traffic, and mending a plan from its violations."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.plans.export import export_plan
from gateway.plans.load import read_plan
from gateway.quality.inference import rule_of
from gateway.quality.kinds import kinds_in
from gateway.quality.mending import Speller
from gateway.quality.profiler import Expected, Profiler
from gateway.validation.dialect import find_problems
from gateway.validation.model import Plan
from gateway.validation.validator import Validator
from tests.harness import track
from tests.quality.traffic import PLAN, send_all, traffic

MEND = "POST /v2/sources/shop/mend"
keys = st.sampled_from(["a", "b", "0", "", "a.b", "#os", "url", "type", "$ref", "é", "k" * 300])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=12,
)


@settings(max_examples=150)
@given(
    st.sampled_from(["track", "page", "identify"]),
    st.lists(st.none() | st.dictionaries(keys, values, max_size=4), min_size=1, max_size=4),
    st.sampled_from([1, 25]),
)
def test_an_inferred_rule_accepts_its_traffic(kind, sections, times):
    event, profiler = (kind, "E" * (kind == "track")), Profiler(Expected(None))
    profiler.add(event, sections * times)
    rule = rule_of(event, profiler.profiles[event])

    assert not find_problems(rule.schema)
    validator = Validator(Plan(id="p", name="p", rules=(rule,)))
    for section in sections:
        key = "traits" if kind == "identify" else "properties"
        assert not validator.violations({"type": kind, "event": "E", key: section})


async def test_a_plan_from_traffic_has_types_three_levels_and_required_flags(api, gateway):
    deep = {"one": {"two": {"three": {"four": 4}}}}
    orders = [track(id=n, price=n / 2, items=[{"sku": "A"}], **deep) for n in range(30)]
    orders[0]["properties"] |= {"coupon": None, "id": 0}
    orders[1]["properties"]["coupon"] = "SALE"
    await send_all(
        gateway, [*orders, *(event for event, _ in traffic(300) if event["type"] != "track")]
    )

    await api.job("POST /v2/catalog/inferences", {"source": "shop", "name": "Seen"})
    text = (await gateway.admin("GET", "/v2/catalog/tracking-plans/Seen/export?format=yaml")).body
    plan = read_plan("seen.yaml", text).plan
    layout = Expected(plan).layout(("track", "Order Completed")).properties
    assert {path: (*sorted(own.types), own.required) for path, own in layout.items()} == {
        ("id",): ("integer", True),
        ("price",): ("number", True),
        ("coupon",): ("null", "string", False),
        ("items",): ("array", True),
        ("items", None): ("object", False),
        ("items", None, "sku"): ("string", True),
        ("one",): ("object", True),
        ("one", "two"): ("object", True),
        ("one", "two", "three"): ("object", True),
    }
    assert not export_plan(plan, "csv")[1]
    assert "coupon" in [entry["name"] for entry in await api.entries("properties")]
    report = await api.job("POST /v2/acceptance", {"source": "shop", "plan": "Seen", "since": "1h"})
    assert report["passed"]
    await api("POST /v2/catalog/inferences", {"source": "shop", "name": "Seen"}, 409)


async def test_violations_become_a_diff_and_misspellings_are_not_added(gateway, admin):
    gateway.use_plan(PLAN.replace("cart_id: string", "cart_id: id") + "types: {id: string}")
    await gateway.start()
    mendable = [
        track("Wishlist Saved", list={"size": 2}),
        track(order_id="1", debug=True, total="9", products=[{"colour": "red"}]),
        track("Cart Viewed", cart_id=7),
    ]
    slips = [track("order completed"), track(orderId="1"), track(order_id="1", total=-1)]
    await gateway.send(*mendable, *slips)

    draft = await admin(MEND, {})
    assert {
        (p["event"], p["property"], p["action"], p["didYouMean"]) for p in draft["proposals"]
    } == {
        ("Wishlist Saved", "", "add_event", None),
        ("order completed", "", "misspelt", "Order Completed"),
        ("Cart Viewed", "properties.cart_id", "allow_type", None),
        ("Order Completed", "properties.debug", "add_property", None),
        ("Order Completed", "properties.total", "allow_type", None),
        ("Order Completed", "properties.total", "none", None),
        ("Order Completed", "properties.products[*].colour", "add_property", None),
        ("Order Completed", "properties.products[*].sku", "make_optional", None),
        ("Order Completed", "properties.orderId", "misspelt", "order_id"),
        ("Order Completed", "properties.order_id", "none", None),
    }
    assert (draft["version"], draft["applied"]) == (1, False)
    (chosen,) = [p["violation"] for p in draft["proposals"] if p["action"] == "add_event"]
    only = await admin(MEND, {"violations": [chosen]})
    assert [change["event"] for change in only["changes"]] == ["Wishlist Saved"]

    await admin(MEND, {"apply": True}, 412, headers={"If-Match": '"7"'})
    assert (await admin(MEND, {"apply": True}))["changes"] == draft["changes"]
    for event in (*mendable, *slips):
        version, violations = await admin.judged(event | {"messageId": f"2{event['messageId']}"})
        assert (version, bool(violations)) == (2, event in slips)


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ("order_completed", "Order Completed"),
        ("OrderCompleted ", "Order Completed"),
        ("Order Complted", "Order Completed"),
        ("Order Compelted", "Order Completed"),
        ("Order Cancelled", None),
        ("Checkout Step 2", None),
        ("Unsubscribed", None),
    ],
)
def test_a_slip_is_told_from_a_new_name(sent, meant):
    assert Speller(["Order Completed", "Checkout Step 1", "Subscribed"]).meant(sent) == meant


def test_a_key_of_digits_is_not_taken_for_a_position():
    text = 'events: {E: {properties: {years: {items: {properties: {"2024": number}}}}}}'
    validator = Validator(read_plan("plan.yaml", text.encode()).plan)
    (violation,) = validator.violations(track("E", years=[{"2024": "many"}]))

    (kind,) = kinds_in(b"[%b]" % violation.annotation())
    assert kind.path == ("properties", "years", None, "2024")
