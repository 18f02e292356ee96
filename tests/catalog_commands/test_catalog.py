import json

from tests.catalog.conftest import SHOP


async def test_a_shared_property_changes_every_plan_that_uses_it(run, api):
    await api.upload(link=True)
    await api.upload(SHOP.replace("Shop", "Outlet"))
    await api.upload("name: Till\nevents: {Paid: {properties: {order_id: integer}}}")
    [text] = await api.entries("properties", name="order_id", type="string")

    asked = await run("catalog", "usage", "property", "order_id", status=1)
    assert text["id"] in asked and "integer" in asked
    assert len(await run.json("catalog", "usage", "property", text["id"])) == 4

    told = await run("catalog", "edit", "property", text["id"], "--rule", "minLength=3")
    assert '"Shop", "Outlet"' in told and "Till" not in told
    await run("catalog", "edit", "property", text["id"], "--rule", "pattern=^A", "--tag", "key")
    assert len((await api.order(order_id="B"))[1]) == 2
    assert "minLength=3" in await run("catalog", "list", "properties", "--tag", "key")
    assert "used by" in await run("catalog", "remove", "property", text["id"], status=1)


async def test_each_kind_of_entry_is_added_and_lists_run_past_a_page(run, api):
    properties = {f"p{number}": "string" for number in range(1005)}
    await api.upload(json.dumps({"name": "Wide", "events": {"Wide": {"properties": properties}}}))
    assert len(await run.json("catalog", "list", "properties")) == 1005

    made = await run.json("catalog", "add", "custom-type", "pair", "--required", "p1")
    assert [(p["name"], p["required"]) for p in made["properties"]] == [("p1", True)]
    await run("catalog", "add", "category", "Users")
    await run("catalog", "add", "event", "--type", "identify", "--category", "Users")
    assert "identify" in await run("catalog", "list", "events", "--category", "Users")
    await run("catalog", "remove", "event", "identify")
    assert await api.entries("events", eventType="identify") == []
