"""What a source's settings do with events that violate the plan, through a real gateway."""

from tests.harness import track

PLAN = """
id: shop-plan
version: 7
events:
  Paid:
    properties:
      id: {type: string, required: true}
      total: number
      tags: {items: string}
      lines: {items: {properties: {sku: string}}}
identify:
  properties:
    email: {type: string, format: email, required: true}
page:
  properties: {}
"""
SAMPLES = {
    "valid": ("Paid", {"id": "1"}),
    "unplanned event": ("Other", {"id": "1"}),
    "unplanned property": ("Paid", {"id": "1", "extra": 1}),
    "wrong type": ("Paid", {"id": "1", "total": "9"}),
    "missing": ("Paid", {"total": 9}),
}
AS_SENT = {label: properties for label, (_, properties) in SAMPLES.items()}
MENDED, DROPPED = {"id": "1"}, None
STRICT = {"unplanned event": DROPPED, "unplanned property": MENDED, "wrong type": MENDED}
# Settings, and the samples that do not arrive as they were sent.
TABLE = [
    ({}, {}),
    ({"mode": "free"}, {}),
    ({"unplanned_events": "drop"}, {"unplanned event": DROPPED}),
    ({"unplanned_properties": "omit"}, {"unplanned property": MENDED}),
    ({"unplanned_properties": "drop"}, {"unplanned property": DROPPED}),
    ({"other_violations": "omit"}, {"wrong type": MENDED}),
    ({"other_violations": "drop"}, {"wrong type": DROPPED, "missing": DROPPED}),
    ({"propagate_errors": False}, dict.fromkeys(SAMPLES.keys() - {"valid"}, DROPPED)),
    ({"mode": "strict"}, STRICT),
    ({"mode": "strict", "propagate_errors": False}, STRICT | {"missing": DROPPED}),
    ({"mode": "strict", "unplanned_properties": "drop"}, STRICT | {"unplanned property": DROPPED}),
    ({"track": {"mode": "strict"}}, STRICT),
    ({"identify": {"mode": "strict"}}, {}),
    ({"mode": "strict", "track": {"mode": "free"}}, {}),
    ({"unplanned_events": "drop", "track": {"mode": "free"}}, {"unplanned event": DROPPED}),
    ({"other_violations": "drop", "track": {"other_violations": "omit"}}, {"wrong type": MENDED}),
]


def call(kind, **fields):
    return {"type": kind, "userId": "u1"} | fields


async def deliver(gateway, receiver, *events, **settings):
    gateway.use_plan(PLAN, **settings)
    await gateway.start()
    await gateway.send(*events)
    await gateway.settled()
    return receiver.events


def faults(event):
    return [(v["type"], v["meta"].get("instancePath")) for v in event["context"]["violationErrors"]]


async def test_each_setting_forwards_omits_or_drops_as_the_table_says(gateway, receiver):
    gateway.use_plan(PLAN)
    for row, (settings, _) in enumerate(TABLE):
        source = gateway.source | {"write_key": f"key{row}", "settings": settings}
        gateway.config["sources"][f"row{row}"] = source
    await gateway.start()
    events = [track(name, label, **properties) for label, (name, properties) in SAMPLES.items()]
    dropped = 0

    for row, (settings, changes) in enumerate(TABLE):
        receiver.events.clear()
        await gateway.send(*events, key=f"key{row}")
        ledger = await gateway.settled()

        arrived = {event["userId"]: event["properties"] for event in receiver.events}
        assert dict.fromkeys(SAMPLES, DROPPED) | arrived == AS_SENT | changes, settings
        dropped += list(changes.values()).count(DROPPED)
        assert ledger["dropped"] == dropped
        annotated = {"violationErrors" in event.get("context", {}) for event in receiver.events}
        assert annotated == {settings.get("propagate_errors", True)}


async def test_the_annotation_names_the_plan_and_replaces_a_forged_one(gateway, receiver):
    forged = {"context": {"locale": "de", "violationErrors": [], "trackingPlanId": "mine"}}

    [event] = await deliver(gateway, receiver, track("Paid") | forged)

    assert event["context"] == {
        "locale": "de",
        "trackingPlanId": "shop-plan",
        "trackingPlanVersion": 7,
        "violationErrors": [
            {
                "type": "Required-Missing",
                "message": "must have required property 'id'",
                "property": "id",
                "meta": {
                    "instancePath": "/properties",
                    "schemaPath": "#/properties/properties/required",
                },
            }
        ],
    }


async def test_omit_removes_the_nearest_property_and_reports_the_event_as_sent(gateway, receiver):
    sent = track("Paid", id=1, tags=["a", 2], lines=[{"sku": "a", "x": 1}, {"sku": 2}])

    [event] = await deliver(gateway, receiver, sent, mode="strict")

    assert event["properties"] == {"lines": [{"sku": "a"}, {}]}
    assert [path for _, path in faults(event)] == [
        "/properties/id",
        "/properties/tags/1",
        "/properties/lines/0",
        "/properties/lines/1/sku",
    ]


async def test_without_propagation_losing_a_required_property_drops_the_event(gateway, receiver):
    sent = track("Paid", id=1)

    assert await deliver(gateway, receiver, sent, mode="strict", propagate_errors=False) == []
    assert (await gateway.ledger())["dropped"] == 1


async def test_what_sdks_add_by_themselves_is_not_unplanned(gateway, receiver):
    events = [
        track("Application Opened", from_background=False),
        track("Paid", **{"id": "1", "#os": "iOS"}),
        call("page", properties={"url": "https://shop.example/", "title": "Shop", "referrer": ""}),
        call("screen", name="Home", properties={"any": 1}),
    ]

    arrived = await deliver(gateway, receiver, *events, propagate_errors=False)

    assert [event["properties"] for event in arrived] == [event["properties"] for event in events]


async def test_an_alias_passes_unvalidated(gateway, receiver):
    [event] = await deliver(gateway, receiver, call("alias", previousId="a"), mode="strict")

    assert "violationErrors" not in event.get("context", {})


async def test_identify_is_judged_by_its_traits_or_else_by_those_in_its_context(gateway, receiver):
    good, extra = {"email": "a@example.com"}, {"email": "a@example.com", "age": 3}
    events = [
        call("identify", traits=good, context={"traits": extra}),
        call("identify", traits=extra),
        call("identify", context={"traits": extra}),
        call("identify", context={"locale": "de"}),
    ]

    both, top, inner, none = await deliver(
        gateway, receiver, *events, identify={"unplanned_properties": "omit"}
    )

    assert (faults(both), both["context"]["traits"]) == ([], extra)
    assert (faults(top), top["traits"]) == ([("Additional-Properties", "/traits")], good)
    assert faults(inner) == [("Additional-Properties", "/context/traits")]
    assert inner["context"]["traits"] == good
    assert faults(none) == [("Required-Missing", "/context")]


async def test_a_rule_sees_the_stamps(gateway, receiver):
    rules = {"required": ["receivedAt", "timestamp", "messageId", "request_ip"]}
    gateway.use_plan({"events": [{"name": "", "eventType": "page", "rules": rules}]})
    await gateway.start()

    await gateway.send(call("page"))

    assert faults((await receiver.wait_for(1))[0]) == []


async def test_a_repeated_key_cannot_carry_a_value_past_the_plan(gateway, receiver):
    gateway.use_plan(PLAN)
    await gateway.start()

    await gateway.post(
        "/v1/track", b'{"event":"Paid","userId":"u","properties":{"id":["hidden"],"id":"1"}}'
    )

    [event] = await receiver.wait_for(1)
    assert (event["properties"], faults(event)) == ({"id": "1"}, [])
    assert b"hidden" not in receiver.attempts[0].body
