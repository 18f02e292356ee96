"""The config file and the API both change plans and settings; neither undoes the other."""

from tests.catalog.conftest import PLANS, SHOP
from tests.harness import run_cli

INTEGER = SHOP.replace("order_id: {type: string,", "order_id: {type: integer,")
BOOLEAN = SHOP.replace("order_id: {type: string,", "order_id: {type: boolean,")


async def conflicts(gateway):
    return (await gateway.ledger())["config_conflicts"]


async def test_a_restart_never_undoes_an_edit(gateway, admin):
    gateway.use_plan(SHOP, mode="strict")
    await gateway.start()
    await admin.upload(INTEGER)
    await admin("PUT /v2/sources/shop/settings", {})
    await gateway.stop()
    await gateway.start()
    assert await admin.order(order_id="A") == (2, ["must be integer"])
    assert await admin("GET /v2/sources/shop/settings") == {}

    await admin("DELETE /v2/sources/shop/plan")
    await admin(f"DELETE {PLANS}/Shop")
    await gateway.reload()
    assert await admin.order() == (None, [])
    assert await conflicts(gateway) == []


async def test_a_changed_file_is_the_next_version(gateway, admin):
    gateway.use_plan(SHOP)
    await gateway.start()
    gateway.use_plan(INTEGER)
    await gateway.reload()
    assert await admin.order(order_id="A") == (2, ["must be integer"])

    del gateway.source["plan"]
    await gateway.reload()
    assert await admin.order() == (None, [])


async def test_when_both_changed_the_live_one_stays_until_that_is_settled(gateway, admin):
    gateway.use_plan(SHOP)
    await gateway.start()
    await admin.upload(INTEGER)
    await admin("PUT /v2/sources/shop/settings", {"unplanned_events": "drop"})
    gateway.use_plan(BOOLEAN, unplanned_properties="omit")
    await gateway.reload()

    assert await admin.order(order_id="A") == (2, ["must be integer"])
    assert await conflicts(gateway) == ["plan:plan.yaml", "settings:shop"]
    assert "gateway config apply" in gateway.log

    await admin("PUT /v2/sources/shop/settings", {"mode": "free"})
    await gateway.reload()
    assert await conflicts(gateway) == ["plan:plan.yaml"]

    await admin("POST /v2/config/apply")
    assert await admin.order(order_id="A") == (3, ["must be boolean"])
    assert await admin("GET /v2/sources/shop/settings") == {"unplanned_properties": "omit"}
    assert await conflicts(gateway) == []


async def test_two_files_with_one_name_stay_two_plans(gateway, admin):
    gateway.use_plan(SHOP)
    (gateway.folder / "other.yaml").write_text(INTEGER)
    gateway.config["sources"]["app"] = {"write_key": "app", "plan": "other.yaml"}
    await gateway.start()
    await gateway.reload()

    plans = (await admin(f"GET {PLANS}"))["trackingPlans"]
    assert [(p["name"], p["sources"]) for p in plans] == [
        ("Shop", ["shop"]),
        ("Shop (other.yaml)", ["app"]),
    ]
    assert await admin.order(order_id="A") == (1, [])


async def test_a_damaged_catalog_is_refused_and_left_alone(gateway):
    gateway.data.mkdir()
    (gateway.data / "catalog.db").write_bytes(junk := b"junk" * 2000)
    gateway.write_config()
    result = run_cli("serve", "--config", gateway.config_path)

    assert result.returncode == 2 and "catalog.db: cannot be opened" in result.stderr
    assert (gateway.data / "catalog.db").read_bytes() == junk
