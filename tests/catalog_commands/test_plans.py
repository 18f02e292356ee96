import json

from tests.catalog.conftest import PLANS, SHOP
from tests.harness import track

PROJECT = {
    "events.yaml": """
version: rudder/v0.1
kind: events
metadata: {name: app}
spec:
  events:
    - {id: opened, name: App Opened, event_type: track}
""",
    "plans/app.yaml": """
version: rudder/v0.1
kind: tp
metadata: {name: app}
spec:
  id: app
  display_name: App
  rules:
    - type: event_rule
      id: opened_rule
      event: {$ref: "#/events/app/opened"}
""",
}


async def test_a_plan_is_imported_enforced_changed_and_rolled_back(run, api, gateway, shop_file):
    assert 'Would create "Shop"' in await run("plan", "import", shop_file, "--dry-run")
    assert '"shop"?' in await run("plan", "import", shop_file, "--link", "shpo", status=1)
    assert (await api(f"GET {PLANS}"))["trackingPlans"] == []

    told = await run("plan", "import", shop_file, "--link", "shop")
    assert "2 track events" in told and "gateway source settings shop mode=strict" in told
    await run("source", "settings", "shop", "mode=strict")
    await gateway.send(track("Unheard Of"))
    assert (await gateway.ledger())["dropped"] == 1

    shop_file.write_text(SHOP.replace("{order_id: string}", "{order_id: integer}"))
    assert "now at 1" in await run("plan", "import", shop_file, "--if-version", 7, status=1)
    told = await run("plan", "import", shop_file, "--if-version", 1)
    assert "1 breaking" in told and "now at version 2" in told
    assert "Cart Viewed" in await run("plan", "compare", "Shop")

    assert "now at 2" in await run("plan", "rollback", "Shop", 1, "--if-version", 1, status=1)
    assert "now at version 3" in await run("plan", "rollback", "Shop", 1)
    assert (await run.json("plan", "compare", "Shop", 1, 3))["changes"] == []
    assert "rolled back to version 1" in await run("plan", "versions", "Shop")
    assert "linked a source" in await run("plan", "activity", "Shop")


async def test_files_and_folders_go_in_and_come_out(run, tmp_path):
    for name, text in PROJECT.items():
        (file := tmp_path / "project" / name).parent.mkdir(exist_ok=True)
        file.write_text(text)
    told = await run("plan", "import", tmp_path / "project")
    assert "1 track event," in told and "Next: gateway source link SOURCE App" in told

    await run("plan", "export", "App", "-o", workbook := tmp_path / "App.xlsx")
    assert workbook.read_bytes().startswith(b"PK")
    assert (await run.json("plan", "import", workbook))["result"] == "unchanged"
    assert "App Opened" in await run("plan", "export", "App")

    (broken := tmp_path / "broken.yaml").write_text(SHOP.replace("number", "money"))
    assert "broken.yaml:7" in await run("plan", "import", broken, status=2)
    assert "check the path" in await run("plan", "import", tmp_path / "absent.csv", status=2)


async def test_an_export_names_what_it_leaves_out_on_standard_error(run, api, gateway):
    rule = {"name": "Café Opened", "version": 2, "rules": {"type": "object"}}
    await api.upload(json.dumps({"display_name": "Old", "rules": {"events": [rule]}}))
    done = await gateway.cli("plan", "export", "Old", "--format", "json")
    assert "Café Opened" in json.dumps(json.loads(done.stdout), ensure_ascii=False)
    assert "left out" in done.stderr and "Café Opened" in done.stderr


async def test_an_event_is_edited_piece_by_piece(run, api, tmp_path):
    await api.upload(link=True)
    await run("catalog", "add", "property", "size", "--type", "string", "--rule", "enum=S,M")
    order = ("Shop", "Order Completed")
    await run("plan", "set-event", *order, "--required", "products.size")
    _, violations = await api.order(products=[{"sku": 1, "size": "XL"}, {}])
    assert len(violations) == 4  # order_id and sku keep their rules

    await run("plan", "set-event", *order, "--optional", "order_id", "--allow-unplanned")
    await run("plan", "remove-property", *order, "products.size")
    assert await api.order(products=[{"sku": "a"}], extra=1) == (4, [])
    assert "catalog add" in await run("plan", "set-event", *order, "--property", "x", status=1)

    schema = {"properties": {"properties": {"required": ["code"]}}}
    (file := tmp_path / "coupon.json").write_text(json.dumps(schema))
    await run("plan", "set-event", "Shop", "Coupon Applied", "--schema", file)
    assert len((await api.judged(track("Coupon Applied")))[1]) == 1


async def test_odd_names_stay_text_in_addresses_and_on_the_terminal(run, api):
    plan, event = "a/b?c#%41 {x} [red]", "../\x1b[2J 注文"
    await api("POST /v2/catalog/events", {"name": event})
    await run("plan", "create", plan, "--template", "saas", "--event", event)
    listed = await run("plan", "events", plan)
    assert "../\\x1b[2J 注文" in listed and "\x1b" not in listed
    assert "\x1b" not in await run("plan", "remove-event", plan, event)
    assert "\x1b" not in await run("plan", "remove-event", plan, event, status=1)
    assert plan in await run("plan", "list")

    await run("plan", "rename", plan, "Plain")
    assert (await run.json("plan", "empty", "Plain"))["eventCount"] == 0
    await run("plan", "delete", "Plain")
    assert (await api(f"GET {PLANS}"))["trackingPlans"] == []
