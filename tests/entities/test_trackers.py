"""Trackers in the config file and the admin API, and the tags in plans."""

import pytest

from gateway.config.load import load_setup
from gateway.config.trackers import DEFAULT
from gateway.documents.problems import Unusable
from gateway.plans.export import export_plan
from gateway.plans.load import load_plan
from gateway.plans.notes import ENTITY, PII, noted_in, noted_paths
from tests.catalog.conftest import PLANS, Admin
from tests.harness import track, until

ORDERS = {"entity": "order", "paths": ["properties.order_id"]}
TAGGED = """
name: Shop
types:
  line: {properties: {sku: {type: string, entity: product}}}
common:
  cart: {type: string, entity: cart}
events:
  Order Completed:
    properties:
      order_id: {type: string, entity: order}
      id: {type: string, entity: order}
      products: {type: array, items: line}
      method: string
    variants:
      discriminator: method
      cases: [{match: [gift], properties: {card.no: {type: string, entity: card, pii: true}}}]
  Product Viewed:
    properties: {id: {type: string, entity: product}}
  Cart Viewed:
    properties: {order_id: string, id: string}
identify:
  properties: {email: {type: string, entity: customer, pii: true}}
"""


@pytest.fixture
def api(gateway, receiver):
    return Admin(gateway, receiver)


def trackers_in(tmp_path, text):
    (path := tmp_path / "gateway.yaml").write_text("sources: {shop: {write_key: k}}\n" + text)
    return load_setup(path, {}).config.trackers


async def listed(api):
    return {view["name"]: view for view in (await api("GET /v2/trackers"))["data"]}


async def message_ids(gateway, path, count):
    """Of the entity at `path`, once it has `count` entries."""

    async def read():
        entries = (await gateway.admin("GET", f"/v2/entities/{path}")).json.get("entries", ())
        return len(entries) >= count and {entry["messageId"] for entry in entries}

    return await until(read, path)


def test_the_file_takes_single_values_for_lists_and_keeps_a_version_as_written(tmp_path):
    text = """
trackers:
  user: {sources: shop}
  one: {entity: a, paths: userId, success: {path: context.app.version, value: 4.10}}
  two:
    entity: b
    any_of: [userId, [properties.a, properties.b]]
    success:
      - {path: properties.a, op: in, value: [4.10, 1.5, 7, true, x]}
      - {path: properties.b, op: exists, value: false}
"""
    user, one, two = trackers_in(tmp_path, text).values()

    assert (user.entity, user.paths, user.sources) == (DEFAULT.entity, DEFAULT.paths, ("shop",))
    assert (one.paths, one.success[0].value) == (("userId",), "4.10")
    assert two.any_of == ("userId", ("properties.a", "properties.b"))
    assert [test.value for test in two.success] == [["4.10", 1.5, 7, True, "x"], False]


def test_every_problem_in_the_file_is_located(tmp_path):
    text = """tracking: {retention: 0d}
trackers:
  "plan:order": {entity: order, paths: userId}
  orders:
    entity: order
    paths: ["properties.items["]
    sources: [shpo]
    direction: both
"""
    with pytest.raises(Unusable) as raised:
        trackers_in(tmp_path, text)

    assert [problem.line for problem in raised.value.problems] == [2, 4, 7, 8, 9]


async def test_a_tracker_is_added_changed_and_deleted_under_its_etag(gateway, api):
    await gateway.start()
    made = await api("PUT /v2/trackers/orders", ORDERS, headers={"If-Match": '"0"'})
    await api("PUT /v2/trackers/orders", ORDERS, 412, headers={"If-Match": '"0"'})
    assert (made["tracker"], made["createdBy"], made["revision"]) == (ORDERS, "admin", 1)
    assert made["fill"] is not None
    assert (await api("PUT /v2/trackers/orders", ORDERS))["revision"] == 1

    off = await api("PUT /v2/trackers/orders", ORDERS | {"enabled": False})
    assert (off["revision"], off["fill"]) == (2, None)
    await api("DELETE /v2/trackers/orders", status=412, headers={"If-Match": '"1"'})
    await api("DELETE /v2/trackers/orders")
    await api("DELETE /v2/trackers/orders", status=404)

    deleted, changed, added = (await api("GET /v2/activity"))["data"]
    assert (added["action"], deleted["action"]) == ("added a tracker", "deleted a tracker")
    assert changed["changes"] == ["enabled is false, was true"]


async def test_a_bad_tracker_is_refused_with_all_its_problems(gateway, api):
    await gateway.start()
    body = {"paths": "a[", "sources": ["shpo"], "mesage": "", "direction": "send"}

    refusal = await api("PUT /v2/trackers/orders", body, 400)

    places = {problem["place"].split()[0] for problem in refusal["problems"]}
    assert places == {"entity", "paths", "sources", "mesage", "destinations"}
    await api("PUT /v2/trackers/orders", [], 400)
    await api("PUT /v2/trackers/plan:order", ORDERS, 409)
    assert list(await listed(api)) == ["user"]


async def test_the_default_is_switched_off_and_comes_back_when_that_is_deleted(gateway, api):
    await gateway.start()
    await api("DELETE /v2/trackers/user", status=409)

    assert not (await api("PUT /v2/trackers/user", {"enabled": False}))["enabled"]
    await api("DELETE /v2/trackers/user")

    assert (await api("GET /v2/trackers/user"))["enabled"]


async def test_the_file_owns_a_tracker_until_it_is_edited(gateway, api):
    declared = gateway.config["trackers"] = dict.fromkeys(("plain", "edited", "deleted"), ORDERS)
    await gateway.start()
    await api("PUT /v2/trackers/edited", ORDERS | {"message": "mine"})
    await api("DELETE /v2/trackers/deleted")
    await gateway.stop()
    await gateway.start()
    assert list(await listed(api)) == ["edited", "plain", "user"]

    declared |= dict.fromkeys(declared, ORDERS | {"message": "new"})
    await gateway.reload()
    now = await listed(api)
    assert [now[name]["tracker"]["message"] for name in ("plain", "edited")] == ["new", "mine"]
    assert (await gateway.ledger())["config_conflicts"] == ["tracker:deleted", "tracker:edited"]

    declared.clear()
    await gateway.reload()
    assert list(await listed(api)) == ["edited", "user"]
    await api("POST /v2/config/apply")
    assert list(await listed(api)) == ["user"]
    assert (await gateway.ledger())["config_conflicts"] == []


async def test_a_tagged_property_is_tracked_wherever_it_appears(gateway, api):
    await gateway.start()
    await api.upload(TAGGED, link=True)
    identify = {"type": "identify", "userId": "u", "messageId": "i"}
    events = [
        track(order_id="7", id="8", products=[{"sku": "s"}], cart="c", **{"card.no": "9"}),
        track("Cart Viewed", order_id="7", id="8"),
        track("Unplanned", order_id="7"),
        track("Product Viewed", id="8"),
        identify | {"context": {"traits": {"email": "e"}}},
    ]
    order, cart, unplanned, product, _ = (event["messageId"] for event in events)

    await gateway.send(*events)

    assert await message_ids(gateway, "customer/e", 1) == {"i"}
    assert await message_ids(gateway, "order/7", 3) == {order, cart, unplanned}
    assert await message_ids(gateway, "product/8", 1) == {product}
    for path in ("order/8", "product/s", "cart/c", "card/9"):
        assert await message_ids(gateway, path, 1) == {order}
    await api("DELETE /v2/sources/shop/plan")
    assert list(await listed(api)) == ["user"]


async def test_tags_are_set_in_the_catalog_and_outlast_edits_of_a_plan(gateway, api):
    await gateway.start()
    await api.upload(link=True)
    [entry] = await api.entries("properties", name="sku")
    route = f"PUT /v2/catalog/properties/{entry['id']}"
    await api(route, {"entity": "a/b"}, 400)
    await api(route, {"entity": "product", "pii": True})
    before = (await listed(api))["plan:product"]["places"]
    assert before[0]["paths"] == ["properties.products[*].sku"]

    await api(f"DELETE {PLANS}/Shop/events/Order Completed/properties", params={"path": "order_id"})
    await api(route, {"type": "string,null"})
    assert (await listed(api))["plan:product"]["places"] == before

    assert (await api(route, {"entity": ""}))["pii"]
    assert list(await listed(api)) == ["user"]


@pytest.mark.parametrize("form", ["yaml", "json", "csv", "xlsx"])
def test_tags_survive_an_export(tmp_path, form):
    def marks(plan):
        return [set(noted_in(rule, note)) for rule in plan.rules for note in (ENTITY, PII)]

    (tmp_path / "plan.yaml").write_text(TAGGED)
    plan = load_plan(tmp_path / "plan.yaml")
    (copy := tmp_path / f"copy.{form}").write_bytes(export_plan(plan, form)[0])

    assert marks(load_plan(copy)) == marks(plan)


def test_a_sheet_has_columns_for_tags(tmp_path):
    rows = "Event,Property,Entity,PII\nPaid,order_id,order,no\nPaid,email,-,yes\nPaid,ip,,maybe\n"
    (path := tmp_path / "plan.csv").write_text(rows)

    [rule] = load_plan(path).rules

    assert noted_in(rule, ENTITY) == [(("properties", "order_id"), "order")]
    assert noted_in(rule, PII) == [(("properties", "email"), True)]


def test_the_walk_follows_references_and_ends_in_a_type_that_holds_itself():
    node = {"properties": {"id": {"$ref": "#/$defs/id"}, "next": {"$ref": "#/$defs/node"}}}
    schema = {
        "properties": {"a": {"$ref": "#/$defs/node"}, "b": {"$ref": "#/$defs/id", ENTITY: "own"}},
        "$defs": {"node": node, "id": {ENTITY: "node"}},
    }

    assert noted_paths(schema, ENTITY) == [(("b",), "own"), (("a", "id"), "node")]
