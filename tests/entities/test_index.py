"""The index over days and under pressure, on a clock that the test sets."""

import random

import pytest

from gateway.config.model import Config, Tracking
from gateway.config.trackers import DEFAULT, Tracker
from gateway.config.units import Duration, Size
from gateway.entities.erasure import erase_entries
from gateway.errors import Missing
from gateway.events.times import format_time
from gateway.recovery.erasure import scrub
from gateway.store import index
from tests.delivery.support import bulky
from tests.entities.support import ORDERS, open_rig
from tests.harness import track, until
from tests.store.support import DAY, Clock


def newest_first(events):
    return [event["messageId"] for event in reversed(events)]


async def rows(rig, table):
    return (await rig.indexer.db.execute_fetchall(f"SELECT count(*) FROM {table}"))[0][0]


async def test_a_new_sighting_renews_every_entry_though_the_log_forgets(tmp_path):
    clock = Clock()
    day_zero = clock.now
    async with open_rig(tmp_path, clock, orders=ORDERS) as rig:
        await rig.send(first := track(order_id=1234), track(order_id="once"))
        clock.now += 5000
        await rig.deliver_all()
        await rig.rest()
        clock.now = day_zero + 14 * DAY
        await rig.send(second := track(order_id="1234"))
        await rig.deliver_all()
        await rig.rest()

    clock.now = day_zero + 28 * DAY
    async with open_rig(tmp_path, clock, orders=ORDERS) as rig:
        await rig.rest()
        newer, older = await rig.entries("order", "1234")
        assert [newer.message_id, older.message_id] == newest_first([first, second])
        assert (newer.payload, older.payload) == ("/v2/events/2", None)
        assert [(d.state, d.time) for d in older.deliveries] == [
            ("delivered", format_time(day_zero + 5000))
        ]
        assert await rig.values("order") == ["1234"]
        assert rig.lookup.types()[0].entries == 2

        clock.now = day_zero + 29 * DAY + 1
        with pytest.raises(Missing, match=f"from {format_time(day_zero + 14 * DAY + 1)} to "):
            await rig.lookup.timeline("order", "1234")
        assert await rig.values("order") == []
        await rig.rest()
        assert await rows(rig, "sheets") == await rows(rig, "bodies") == 0
        assert await rows(rig, "terms_1") == 0


async def test_the_sixteenth_entry_pushes_out_the_oldest(tmp_path):
    async with open_rig(tmp_path) as rig:
        events = [track() for _ in range(16)]
        await rig.send(*events[:15])
        await rig.rest()
        assert await rig.ids("user", "u1") == newest_first(events[:15])
        await rig.send(events[15])
        await rig.rest()
        assert await rig.ids("user", "u1") == newest_first(events[1:])


@pytest.mark.parametrize("seed", range(4))
async def test_lookups_agree_with_a_plain_model(tmp_path, seed):
    rng, clock, model = random.Random(seed), Clock(), {}
    config = Config(
        retention=Duration(86400), tracking=Tracking(retention=Duration(3 * 86400), entries=4)
    )
    values = ["a", "A", "ab", "a b", 'a"b', "a*", "é", "Ab-1", "b", "42", "NOT", "~"]
    async with open_rig(tmp_path, clock, config) as rig:
        for _ in range(14):
            clock.now += rng.choice([1, 90_000, DAY // 2, DAY, 2 * DAY])
            model = {v: kept for v, kept in model.items() if clock.now - kept[-1][0] < 3 * DAY}
            events = [track(user=rng.choice(values)) for _ in range(rng.randrange(1, 9))]
            await rig.send(*events)
            await rig.deliver_all()
            for event in events:
                model.setdefault(event["userId"], []).append((clock.now, event["messageId"]))
            await rig.rest()

            for value in values:
                expected = [id_ for _, id_ in model.get(value, [])[::-1][:4]]
                assert await rig.ids("user", value) == expected
                assert await rig.values("user", value) == sorted(
                    v for v in model if v.startswith(value)
                )


async def test_the_default_tracker_finds_the_same_in_memory_and_from_disk(tmp_path):
    users = ["u1", 42, "42", "null", "undefined", "", None, " ", "x" * 300, "x" * 301, "a\nb", "Ü"]
    events = [track(user=user) | {"anonymousId": "anon"} for user in users]

    async def everything(rig):
        return {value: await rig.ids("user", value) for value in await rig.values("user")}

    async with open_rig(tmp_path) as rig:
        for event in events:
            await rig.send(event, track(user="null") | {"anonymousId": "null"})
        await rig.rest()
        live = await everything(rig)
        await rig.track(again=DEFAULT)

        assert await everything(rig) == live
        assert len(live) == 6 and len(live["42"]) == 2
        assert await rig.ids("user", "x" * 300) == [events[8]["messageId"]]
        assert await rig.ids("user", "a\nb") == [events[10]["messageId"]]


async def test_an_edit_replaces_what_the_log_holds_and_keeps_what_it_does_not(tmp_path):
    clock = Clock()
    async with open_rig(tmp_path, clock, Config(retention=Duration(86400)), orders=ORDERS) as rig:
        await rig.send(old := track(order_id="A", ref="x"))
        await rig.deliver_all()
        clock.now += 2 * DAY
        await rig.send(new := track(order_id="B", ref="A"))
        await rig.rest()

        await rig.track(orders=Tracker(entity="order", paths=("properties.ref",)))

        assert await rig.values("order") == ["A"]
        assert await rig.ids("order", "A") == newest_first([old, new])
        assert rig.lookup.types()[0].entries == 2


async def test_the_index_keeps_to_its_share_and_outlives_evicted_history(tmp_path):
    async with open_rig(tmp_path, config=Config(max_disk=Size(2_000_000))) as rig:
        await rig.send(early := track(user="early"))
        for _ in range(8):
            await rig.send(*bulky(10, 40_000))
            await rig.deliver_all()
            await rig.rest()
        (entry,) = await rig.entries("user", "early")
        assert (entry.message_id, entry.payload) == (early["messageId"], None)
        assert entry.deliveries[0].state == "delivered"

        rng = random.Random(1)
        for _ in range(8):
            rig.clock.now += 1000
            users = [rng.randbytes(20).hex() for _ in range(3000)]
            await rig.send(*(track(user=user) for user in users))
            await rig.deliver_all()
            await rig.rest()

        assert rig.indexer.state.evicted and 0 < rig.indexer.size <= 500_000
        assert rig.retention.used > rig.indexer.size and rig.retention.used < 2_000_000
        assert await rig.ids("user", users[-1]) and not await rig.ids("user", "early")


async def test_a_damaged_index_is_rebuilt_from_the_log(tmp_path):
    async with open_rig(tmp_path) as rig:
        await rig.send(event := track())
        await rig.rest()
    (tmp_path / "entities.db").write_bytes(b"not a database" * 1000)

    async with open_rig(tmp_path) as rig:
        await until(lambda: rig.indexer.progress("user").finished)
        assert await rig.ids("user", "u1") == [event["messageId"]]


async def test_an_erasure_reaches_a_tracker_that_is_half_removed(tmp_path):
    async with open_rig(tmp_path, orders=ORDERS) as rig:
        await rig.send(track(user="ann", order_id="zqx7741"))
        await rig.rest()
        db, state = rig.indexer.db, rig.indexer.state
        async with rig.indexer.writing:
            (orders,) = state.tracks.values()
            orders.deleted = True
            await db.run(index.drop, state, orders)
            await scrub(db)
            assert b"zqx7741" in db.path.read_bytes()

            await erase_entries(db, state, {"ann"}, set())
            await scrub(db)

            assert b"zqx7741" not in db.path.read_bytes()
