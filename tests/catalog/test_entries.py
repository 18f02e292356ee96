"""The data catalog, and plans that are made from it."""

from tests.catalog.conftest import PLANS, SHOP
from tests.harness import track


async def add(api, collection, name, **fields):
    return (await api(f"POST /v2/catalog/{collection}", {"name": name} | fields))["id"]


async def test_a_plan_is_built_from_the_catalog_as_rudderstacks_scripts_do_it(api):
    category = await add(api, "categories", "Checkout")
    event = await add(api, "events", "Order Completed", eventType="track", categoryId=category)
    money = await add(api, "custom-types", "Money", type="number", config={"minimum": 0})
    total = await add(api, "properties", "total", type="Money")
    method = await add(
        api, "properties", "method", type="string", propConfig={"enum": ["card", "cash"]}
    )
    network = await add(api, "properties", "network", type="string,null")
    products = await add(
        api, "properties", "products", type="array", propConfig={"itemTypes": ["object"]}
    )
    sku = await add(api, "properties", "sku", type="string")
    plan = (await api(f"POST {PLANS}", {"name": "Shop"}))["id"]
    members = [
        {"id": total, "required": True},
        {"id": method},
        {
            "id": products,
            "additionalProperties": False,
            "properties": [{"id": sku, "required": True}],
        },
    ]
    case = {
        "display_name": "Card",
        "match": ["card"],
        "properties": [{"id": network, "required": True}],
    }
    variants = [{"type": "discriminator", "discriminator": method, "cases": [case]}]
    await api(
        f"PUT {PLANS}/{plan}/events",
        {"events": [{"id": event, "properties": members, "variants": variants}]},
    )
    await api("PUT /v2/sources/shop/plan", {"plan": plan})

    assert await api.order(total=1, method="card", network=None, products=[{"sku": "a"}]) == (2, [])
    assert sorted((await api.order(total=-1, method="card", products=[{"x": 1}], y=1))[1]) == [
        "must NOT have additional properties 'x'",
        "must NOT have unevaluated properties 'y'",
        "must be >= 0",
        "must have required property 'network'",
        "must have required property 'sku'",
    ]
    tree = await api(f"GET {PLANS}/{plan}/events/{event}?format=properties")
    assert (tree["categoryId"], tree["properties"][2]["properties"][0]["id"]) == (category, sku)
    assert (await api(f"PUT {PLANS}/{plan}/events", {"events": [tree]}))["version"] == 2

    changed = await api(f"PUT /v2/catalog/custom-types/{money}", {"config": {"minimum": 5}})
    assert changed["changedPlans"] == ["Shop"]
    assert await api.order(total=1) == (3, ["must be >= 5"])
    await api(f"PUT /v2/catalog/categories/{category}", {"name": "Sales"})
    assert (await api(f"GET {PLANS}/{plan}/events/{event}"))["categoryId"] == category
    for collection, used in (
        ("events", event),
        ("properties", sku),
        ("custom-types", money),
        ("categories", category),
    ):
        await api(f"DELETE /v2/catalog/{collection}/{used}", status=409)
    await api(f"DELETE {PLANS}/{plan}/events/{event}")
    await api(f"DELETE /v2/catalog/properties/{sku}")
    assert await api.entries("properties", name="sku") == []


async def test_editing_a_shared_property_changes_each_plan_that_uses_it_and_no_other(api):
    await api.upload(link=True)
    await api.upload(params={"name": "App"})
    await api.upload("name: Legacy\nevents: {Paid: {properties: {order_id: integer}}}")
    assert len(await api.entries("properties", name="order_id")) == 2
    [shared] = await api.entries("properties", search="ORDER", type="string")
    path = f"/v2/catalog/properties/{shared['id']}"
    uses = (await api(f"GET {path}/usage"))["data"]
    assert {(use["plan"], use["event"]) for use in uses} == {
        (plan, event) for plan in ("Shop", "App") for event in ("Order Completed", "Cart Viewed")
    }

    edited = await api(f"PUT {path}", {"propConfig": {"minLength": 3}, "tags": ["ids"]})

    assert edited["changedPlans"] == ["Shop", "App"]
    assert [plan["version"] for plan in (await api(f"GET {PLANS}"))["trackingPlans"]] == [2, 2, 1]
    assert await api.order(order_id="A") == (2, ["must NOT have fewer than 3 characters"])
    assert await api.order() == (2, ["must have required property 'order_id'"])
    assert [entry["id"] for entry in await api.entries("properties", tag="ids")] == [shared["id"]]
    await api(f"PUT {path}", {"description": "late"}, status=412, headers={"If-Match": '"0"'})
    await api(f"PUT {path}", {"name": "orderId"}, status=400)
    await api(f"PUT {path}", {"propConfig": {"pattern": "("}}, status=400)
    await api(f"PUT {path}", {"type": "integer", "propConfig": {}}, status=409)


async def test_an_import_changes_neither_another_plan_nor_the_catalogs_words(api):
    await api.upload(SHOP.replace("required: true", "required: true, description: Ours"))
    await api.upload(SHOP.replace("required: true", "description: Theirs"), params={"name": "App"})

    assert [p["description"] for p in await api.entries("properties", name="order_id")] == ["Ours"]
    assert (await api(f"GET {PLANS}/Shop"))["version"] == 1


async def test_editing_an_event_keeps_each_plans_own_words_for_the_rest(api):
    for name in ("Shop", "App"):
        await api.upload(f"name: {name}\nevents: {{Paid: {{description: In the {name}}}}}")
    [event] = await api.entries("events")
    await api(f"PUT /v2/catalog/events/{event['id']}", {"tags": ["money"]})

    edited = await api(f"GET {PLANS}/App/events/Paid")
    assert (edited["description"], edited["tags"]) == ("In the App", ["money"])


async def test_an_events_type_never_changes_and_its_name_locks_once_reported(api, gateway):
    await api.upload(link=True)
    cart, order = [f"/v2/catalog/events/{event['id']}" for event in await api.entries("events")]
    await gateway.send(track(order_id="A"))
    await gateway.stop()
    await gateway.start()

    await api(f"PUT {cart}", {"eventType": "page"}, status=400)
    assert "locked" in (await api(f"PUT {order}", {"name": "Purchase"}, status=409))["message"]
    assert (await api(f"PUT {order}", {"displayName": "Purchase"}))["reported"] is True
    await api(f"PUT {cart}", {"name": "Basket Viewed"})
    assert await api.judged(track("Basket Viewed")) == (3, [])


async def test_removing_a_parent_removes_what_is_nested_in_it(api):
    await api.upload(link=True)
    path = f"{PLANS}/Shop/events/Order Completed/properties?path="
    await api(f"DELETE {path}products.price")
    assert await api.order(order_id="A", products=[{"price": 1}]) == (
        2,
        ["must NOT have additional properties 'price'"],
    )
    await api(f"DELETE {path}products")
    await api(f"DELETE {path}order_id")
    await api(f"DELETE {path}order_id", status=404)

    assert await api.order() == (4, [])
    [sku] = await api.entries("properties", name="sku")
    assert (await api(f"GET /v2/catalog/properties/{sku['id']}/usage"))["total"] == 0


async def test_user_properties_carry_their_update_method_and_both_places_of_traits(api):
    await api.upload(
        "identify: {properties: {visits: {type: integer, update_method: user_add}}}", link=True
    )
    [visits] = await api.entries("properties")
    assert visits["updateMethod"] == "user_add"
    await api(f"PUT /v2/catalog/properties/{visits['id']}", {"type": "string"})

    for place in ({"traits": {"visits": 1}}, {"context": {"traits": {"visits": 1}}}):
        assert await api.judged(track() | {"type": "identify"} | place) == (2, ["must be string"])


async def test_lists_are_paged(api):
    for number in range(5):
        await add(api, "categories", f"c{number}")
    page = await api("GET /v2/catalog/categories?page=2&pageSize=2")

    assert [entry["name"] for entry in page.pop("data")] == ["c2", "c3"]
    assert page == {"total": 5, "currentPage": 2, "pageSize": 2}
