"""The commands that show traffic, as a person reads them."""

from tests.catalog_commands.conftest import Shell
from tests.harness import track
from tests.quality.traffic import PLAN


async def test_from_a_violation_to_a_mended_plan_and_a_replay(gateway, receiver):
    gateway.use_plan(PLAN, unplanned_events="drop")
    run = Shell(await gateway.start())
    await gateway.send(track(order_id="1"), track("Shared\x1b[2J", to="x"))

    assert "2 total, 2 validated, 1 violating, 1 dropped" in await run("metrics", "shop")
    (violation,) = await run.json("violations", "shop")
    assert '{"to": "x"}' in await run("violations", "shop", violation["id"])
    assert "Shared\\x1b[2J" in await run("audit", "shop", "--status", "unplanned")
    assert "gift_note" in await run("audit", "shop", "Order Completed")
    assert "unplanned_events" in await run("quarantine", "list")
    assert '"to":"x"' in await run("quarantine", "export", "--bare")
    assert "Published as version 2" in await run("plan", "mend", "shop", violation["id"], "--apply")
    assert "Accepted 1 of 1 event." in await run("quarantine", "replay", "--source", "shop")
    assert 'Made "Seen", with 2 rules' in await run("plan", "infer", "Seen", "--source", "shop")
    assert [job["kind"] for job in await run.json("job", "list")] == ["inference", "replay"]
    assert len(await receiver.wait_for(2)) == 2
