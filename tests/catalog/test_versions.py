"""Plans change while traffic flows, one immutable version at a time."""

import asyncio
import json

from tests.catalog.conftest import PLANS, SHOP
from tests.harness import track

STRICTER = SHOP.replace("order_id: {type: string,", "order_id: {type: integer,")


def rule(name, **properties):
    fields = {"type": "object", "properties": properties, "additionalProperties": False}
    return {"name": name, "rules": {"type": "object", "properties": {"properties": fields}}}


async def test_an_upload_goes_live_is_compared_and_is_rolled_back(api):
    assert (await api.upload(link=True))["result"] == "created"
    assert await api.order(order_id="A") == (1, [])
    assert (await api.upload("# the same plan\n" + SHOP))["result"] == "unchanged"
    tried = await api.upload(STRICTER, params={"dryRun": "true"})
    assert tried["result"] == "updated" and await api.order(order_id="A") == (1, [])

    await api.upload(STRICTER)
    assert await api.order(order_id="A") == (2, ["must be integer"])
    diff = await api(f"GET {PLANS}/shop/diff")
    assert (diff["from"], diff["to"], diff["breaking"]) == (1, 2, True)
    assert [(c["event"], c["property"]) for c in diff["changes"]] == [
        ("Order Completed", "order_id")
    ]

    await api(f"POST {PLANS}/Shop/rollback", {"version": 1})
    api.gateway.kill()
    await api.gateway.start()
    assert await api.order(order_id="A") == (3, [])
    assert (await api(f"GET {PLANS}/Shop/diff?from=1"))["changes"] == []
    activity = (await api(f"GET {PLANS}/Shop/activity"))["data"]
    assert [(a["actor"], a["action"]) for a in activity] == [
        ("admin", "rolled back to version 1"),
        ("admin", "uploaded"),
        ("admin", "linked a source"),
        ("admin", "created (gateway-yaml)"),
    ]


async def test_a_broken_upload_names_its_problems_and_changes_nothing(api):
    await api.upload()
    before = await api("GET /v2/activity")
    error = await api.upload(SHOP.replace("sku: string", "sku: strng"), status=400)

    assert [(p["line"], p["fix"]) for p in error["problems"]] == [(7, 'did you mean "string"?')]
    assert await api("GET /v2/activity") == before


async def test_of_concurrent_edits_to_one_version_exactly_one_wins(api):
    await api.upload()
    etag = (await api.gateway.admin("GET", f"{PLANS}/Shop")).headers["ETag"]

    def edit(name, **headers):
        return api.gateway.admin("PATCH", f"{PLANS}/Shop/events", json=rule(name), headers=headers)

    answers = await asyncio.gather(*(edit(f"E{n}", **{"If-Match": etag}) for n in range(6)))
    assert sorted(answer.status for answer in answers) == [200] + [412] * 5
    await api.upload(STRICTER, headers={"If-Match": etag}, status=412)

    await asyncio.gather(*(edit(f"F{n}") for n in range(6)))  # without an ETag, each adds its own
    plan = await api(f"GET {PLANS}/Shop")
    assert (plan["version"], plan["eventCount"]) == (8, 9)


async def test_no_request_is_lost_or_half_judged_while_versions_change(api, gateway, receiver):
    await api.upload(link=True)

    async def edit():
        for kind in ["integer", "string"] * 5:
            await api(
                f"PATCH {PLANS}/Shop/events", rule("Order Completed", order_id={"type": kind})
            )

    async def send():
        count = 0
        while not editing.done():
            count += (await gateway.post("/v1/track", track(order_id="A"))).status == 200
        return count

    editing = asyncio.create_task(edit())
    sent = sum(await asyncio.gather(*(send() for _ in range(4))))
    await editing

    assert (await gateway.settled())["accepted"] == sent == len(receiver.events)
    contexts = [event["context"] for event in receiver.events]
    assert all(bool(c["violationErrors"]) == (c["trackingPlanVersion"] % 2 == 0) for c in contexts)


async def test_old_app_builds_keep_their_rules(api):
    def plan(version, kind):
        events = [rule("Order Completed", order_id={"type": kind})]
        return json.dumps({"id": "tp_vendor", "name": "Shop", "version": version, "events": events})

    async def judged(**context):
        return await api.judged(track(order_id="A") | {"context": context})

    await api.upload(plan(7, "string"), link=True)
    await api.upload(plan(9, "integer"))

    assert (await api(f"GET {PLANS}/tp_vendor"))["version"] == 9
    assert await judged(ruddertyper={"trackingPlanVersion": 7}) == (7, [])
    assert await judged(ruddertyper={"trackingPlanVersion": "7"}) == (7, [])
    assert await judged(protocols={"event_version": 7}) == (7, [])
    for unknown in (8, [7], None):
        assert await judged(ruddertyper={"trackingPlanVersion": unknown}) == (
            9,
            ["must be integer"],
        )


async def test_segments_event_versions_outlive_the_file_that_had_them(api):
    def plan(**kinds):
        rules = [
            {"type": "TRACK", "key": "Order Completed", "version": int(version[1:])}
            | {"jsonSchema": rule("", order_id={"type": kind})["rules"]}
            for version, kind in kinds.items()
        ]
        return json.dumps({"rules": rules})

    async def messages(version):
        context = {"protocols": {"event_version": version}} if version else {"locale": "en"}
        return (await api.judged(track(order_id=1.5) | {"context": context}))[1]

    await api.upload(plan(v1="string", v2="integer"), link=True)
    assert [await messages(v) for v in (None, 1, 2, 9)] == [["must be string"]] * 2 + [
        ["must be integer"]
    ] * 2
    await api.upload(plan(v3="boolean"))
    assert [await messages(v) for v in (1, 3, 9)] == [["must be string"]] + [
        ["must be boolean"]
    ] * 2


async def test_plans_are_renamed_emptied_and_deleted_only_when_unlinked(api):
    await api.upload(link=True)
    saas = await api(f"POST {PLANS}", {"name": "App", "template": "saas"})
    assert saas["eventCount"] > 5 and saas["creationType"] == "Template"
    await api(f"PUT {PLANS}/App", {"name": "SHOP"}, status=409)
    await api(f"PUT {PLANS}/Shop", {"name": "Store"})
    await api(f"DELETE {PLANS}/Store/events")
    assert await api.order() == (3, ["no schema for event: Order Completed"])

    assert "unlink" in (await api(f"DELETE {PLANS}/Store", status=409))["message"]
    await api("PUT /v2/sources/shop/plan", {"plan": "App"})
    await api(f"DELETE {PLANS}/Store")
    await api("DELETE /v2/sources/shop/plan")

    assert await api.order() == (None, [])
    assert [plan["name"] for plan in (await api(f"GET {PLANS}"))["trackingPlans"]] == ["App"]
    links = (await api("GET /v2/sources/shop/links"))["data"]
    assert [(link["planName"], bool(link["unlinkedAt"])) for link in links] == [
        ("App", True),
        ("Shop", True),
    ]
    assert (await api.gateway.ledger())["accepted"] == 2


async def test_an_export_uploaded_again_makes_no_version(api):
    await api.upload()
    for form in ("yaml", "json", "csv", "xlsx"):
        file = await api.gateway.admin("GET", f"{PLANS}/Shop/export?format={form}")
        assert file.headers["Gateway-Notes"] == ""
        again = await api.gateway.admin(
            "POST", f"/v2/catalog/imports?filename=a.{form}", data=file.body
        )
        assert again.json["result"] == "unchanged", again.json


async def test_settings_are_edited_per_event_type_and_an_import_leaves_them(api):
    await api.upload(link=True)
    wrong = await api("PUT /v2/sources/shop/settings", {"unplaned_events": "drop"}, status=400)
    assert "unplaned_events" in wrong["message"]
    settings = {"track": {"unplanned_events": "drop"}}
    assert await api("PUT /v2/sources/shop/settings", settings) == settings
    await api("PUT /v2/sources/shop/settings", {}, status=412, headers={"If-Match": '"1"'})
    await api.upload(STRICTER)
    await api.gateway.send(track("Unheard Of"))

    assert (await api.gateway.ledger())["reasons"]["dropped"] == {"unplanned_events": 1}
    assert await api("GET /v2/sources/shop/settings") == settings
