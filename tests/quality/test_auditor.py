"""The audit in the test's own process: its bounds, and its clock."""

import asyncio
from contextlib import asynccontextmanager

from gateway.config.model import Config
from gateway.plans.load import read_plan
from gateway.quality import audit, metrics
from gateway.quality.auditor import Auditor
from gateway.store.retention import Retention
from tests.harness import track, until
from tests.quality.traffic import PLAN, store_all
from tests.store.support import DAY, Clock, open_log

SHOP = read_plan("shop.yaml", PLAN.encode()).plan


@asynccontextmanager
async def open_auditor(folder, clock):
    async with open_log(folder / "log.db", clock) as store:
        await (retention := Retention(store, Config())).sweep()
        auditor = Auditor(folder / "audit.db", store, retention)
        auditor.configure({"shop": SHOP})
        await auditor.open()
        following = asyncio.create_task(auditor.run_forever())
        try:
            yield store, auditor
        finally:
            following.cancel()
            await auditor.db.close()


async def test_endless_names_and_keys_are_bounded_and_planned_events_stay_exact(tmp_path):
    clock, sizes = Clock(), []
    within = metrics.window("1d", clock.now, None, None)
    for run in range(2):  # the bounds hold across a restart
        async with open_auditor(tmp_path, clock) as (store, auditor):
            names = [track(f"junk {run} {n}", **{f"k{run}-{n}": 1}) for n in range(22_000)]
            keys = [track(order_id="1", **{f"k{run}-{n}": 1}) for n in range(3000)]
            await store_all(store, SHOP, [*names, *keys, track(), track("Refunded", order_id="1")])
            rows = {row.name: row for row in await metrics.by_event(auditor, "shop", within)}
            kinds = await metrics.by_kind(auditor, "shop", within)
            seen = await audit.seen_events(auditor, "shop")
            paths = (await audit.sightings(auditor, [seen["track", "Order Completed"]])).popitem()[
                1
            ]
            sizes.append(auditor.size)

    assert (rows["Order Completed"].total, rows["Refunded"].total) == (6002, 2)
    assert (len(rows), rows[""].total) == (2003, 42_000 - 2000 + 2000)
    own = {kind.message: kind.events for kind in kinds if kind.event == "Order Completed"}
    assert (len(own), sum(own.values())) == (202, 6002)
    assert own["must have required property 'order_id'"] == 2
    assert len(paths) == 501 and sizes[1] < sizes[0] * 1.2


async def test_periods_follow_the_clock_and_old_counts_go(tmp_path):
    clock = Clock()
    async with open_auditor(tmp_path, clock) as (store, auditor):

        async def total(period):
            within = metrics.window(period, clock.now, None, None)
            return (await metrics.totals(auditor, ["shop"], within, clock.now)).total

        for name, days in (("Old", 10), ("Newer", 3), ("New", 0)):
            await store_all(store, SHOP, [track(name)])
            clock.now += days * DAY
        assert [await total(period) for period in ("1d", "7d", "30d")] == [1, 2, 3]

        clock.now += 20 * DAY

        async def forgot():
            return (await audit.seen_events(auditor, "shop")).keys() == {
                ("track", "Newer"),
                ("track", "New"),
            }

        await until(forgot)
        assert await total("30d") == 2


async def test_a_property_is_last_seen_again_after_its_event_had_gone_quiet(tmp_path):
    clock = Clock()
    async with open_auditor(tmp_path, clock) as (store, auditor):
        for step in (0, 1000, 120_000):
            clock.now += step
            await store_all(store, SHOP, [track("Refunded", order_id="1")])
            seen = await audit.seen_events(auditor, "shop")
        found = await audit.sightings(auditor, list(seen.values()))

    ((sighting,),) = found.popitem()[1].values()
    assert (sighting.first, sighting.last) == (clock.now - 121_000, clock.now)
