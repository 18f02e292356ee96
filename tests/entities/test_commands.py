"""`gateway tracker` and `gateway lookup`, against a running gateway."""

import pytest

from tests.catalog.conftest import SHOP
from tests.catalog_commands.conftest import Shell
from tests.entities.test_trackers import message_ids
from tests.harness import track, until

ORDERS = ("tracker", "set", "orders", "--entity", "order", "--path", "properties.order_id")


@pytest.fixture
async def run(gateway):
    gateway.use_plan(SHOP)
    return Shell(await gateway.start())


async def test_a_tracker_is_set_shown_switched_and_removed(run):
    await run(*ORDERS, "--send", "hook", "--success", "properties.total>0", "--source", "shop")
    shown = await run("tracker", "show", "orders")
    assert "properties.total>0" in shown
    assert "send to hook" in shown
    before = (await run.json("tracker", "show", "orders"))["tracker"]

    assert "disabled" in await run("tracker", "disable", "orders")
    assert (await run.json("tracker", "enable", "orders"))["tracker"] == before
    await run("tracker", "remove", "orders")

    assert [view["name"] for view in await run.json("tracker", "list")] == ["user"]


async def test_a_tag_set_in_the_catalog_is_listed_and_is_not_edited_as_a_tracker(run):
    await run("catalog", "edit", "property", "sku", "--entity", "product", "--pii")

    assert "properties.products[*].sku" in await run("tracker", "list")
    assert "edit the plan" in await run("tracker", "disable", "plan:product", status=1)


async def test_mistakes_say_how_to_mend_them(run):
    assert 'did you mean "shop"?' in await run(*ORDERS, "--source", "shpo", status=2)
    assert "PATH=VALUE" in await run(*ORDERS, "--success", "total", status=1)
    assert "--prefix" in await run("lookup", "user", "u1", "--prefix", "u", status=2)


async def test_a_timeline_tells_what_happened_to_an_order_sent_before_its_tracker(gateway, run):
    good, bad = track(order_id="12/3"), track(order_id="12/3", coupon="\x1b[2J")
    await gateway.send(good)
    await gateway.send(bad)
    await gateway.settled()
    await run(*ORDERS, "--success", "properties.coupon missing", "--failure-message", "A coupon")
    await message_ids(gateway, "order/12%2F3", 2)

    async def delivered():
        text = await run("lookup", "order", "12/3", "--payloads")
        return text.count("hook: delivered at") == 2 and text

    _, newer, older = (await until(delivered)).split("\n\n")

    for words in (bad["messageId"], "FAILURE", "A coupon", "violating", "violation", "u001b[2J"):
        assert words in newer
    for words in (good["messageId"], 'receive  success  track "Order Completed"', "from shop"):
        assert words in older
    assert "orders" in await run("lookup")
    assert await run("lookup", "order", "--prefix", "12") == "12/3\n"
    assert "404" in await run("lookup", "order", "404", status=1)
