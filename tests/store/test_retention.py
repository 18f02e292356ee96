"""The store keeps within its time and its space, and never at the cost of a pending event."""

from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from gateway.config.model import Config, SourceConfig
from gateway.events.record import rejected
from gateway.store.marks import LaneId, Mark
from gateway.store.retention import Retention
from tests.delivery.support import bulky, fates, ids, ledger_when, many
from tests.harness import track
from tests.store.support import DAY, Clock, append, open_log

SHOP = SourceConfig(destinations=("hook",))


async def deliver(store, count):
    store.progress.counts["destination", "hook", "delivered"] += count
    store.progress.marks[LaneId("hook")] = Mark(count)
    assert await store.save()


async def test_on_day_sixteen_delivered_events_go_and_the_file_shrinks(tmp_path):
    clock, path = Clock(), tmp_path / "log.db"
    async with open_log(path, clock) as store:
        retention = Retention(store, Config())
        for _ in range(10):
            await append(store, bulky(10, 100_000))
        await deliver(store, 90)
        clock.now += 14 * DAY
        await retention.sweep()
        assert retention.used > 5_000_000 and not store.ledger.counts["log", "", "expired"]

        clock.now += 2 * DAY
        await retention.sweep()

        assert store.ledger.counts["log", "", "expired"] == 90
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 1_000_000
    async with open_log(path, clock) as store:
        blocks, _ = await store.read(LaneId("hook"), 0)
        assert [(block.first, block.end) for block in blocks] == [(90, 100)]
        assert (store.ledger.source("shop")["accepted"], store.ledger.pending("hook")) == (100, 10)


async def test_an_old_store_empties_but_reuses_no_offset(tmp_path):
    clock, path = Clock(), tmp_path / "log.db"
    tables = ("blocks", "quarantine", "seen", "receipts")
    async with open_log(path, clock) as store:
        retention = Retention(store, Config())
        await append(store, many(3), notes={2: rejected(b"7", "not_an_object", "")})
        await deliver(store, 2)
        clock.now += 16 * DAY
        await store.save()
        await retention.sweep()

        for table in tables:
            assert list(await store.db.execute_fetchall(f"SELECT * FROM {table}")) == []
    async with open_log(path, clock) as store:
        assert (store.head, store.ledger.counts["quarantine", "", "expired"]) == (3, 1)


async def test_at_max_disk_delivered_history_makes_way(gateway):
    gateway.config["max_disk"] = "2MB"
    await gateway.start()
    for _ in range(60):
        await gateway.send(*bulky(5, 20_000))
        await gateway.settled()

    ledger = await ledger_when(gateway, lambda ledger: ledger["history"]["evicted"] > 100)
    assert await fates(gateway) == {"delivered": 300}
    assert ledger["disk"]["limit_bytes"] == 2_000_000 >= (gateway.data / "log.db").stat().st_size


async def test_only_the_source_that_feeds_a_backlog_is_refused(gateway, receiver, make_receiver):
    healthy = await make_receiver()
    gateway.config["max_disk"] = "2MB"
    gateway.config["sources"]["app"] = {"write_key": "app-key", "destinations": ["healthy"]}
    gateway.config["destinations"]["healthy"] = gateway.destination | {"url": healthy.url}
    receiver.answer, acknowledged = 429, []
    await gateway.start()
    for _ in range(400):
        answer = await gateway.post("/v1/batch", {"batch": (batch := bulky(2, 15_000))})
        if answer.status != 200:
            break
        acknowledged += batch

    assert (answer.status, answer.json["code"]) == (503, "disk_full")
    assert answer.headers["Retry-After"]
    disk = (await gateway.ledger())["disk"]
    assert disk["sources_refused"] == ["shop"]
    assert disk["shortage"] == "the store is near max_disk, with undelivered events"
    await gateway.send(track(), key="app-key")
    await healthy.wait_for(1)

    receiver.answer = 200
    await ledger_when(gateway, lambda ledger: not ledger["disk"]["sources_refused"])
    await gateway.send(last := track())
    await gateway.settled()
    assert receiver.ids == ids([*acknowledged, last])


@pytest.mark.parametrize("delivered", [0, 3])
async def test_a_disk_that_others_filled_is_not_blamed_on_events(tmp_path, monkeypatch, delivered):
    disk = SimpleNamespace(total=10**11, free=0)
    monkeypatch.setattr("shutil.disk_usage", lambda _: disk)
    async with open_log(tmp_path / "log.db") as store:
        retention = Retention(store, Config(sources={"shop": SHOP}))
        await append(store, many(3))
        await deliver(store, delivered)
        with capture_logs() as lines:
            await retention.sweep()
            await retention.sweep()
            cause = retention.shortage
            assert retention.holds("shop") and "file system is nearly full" in cause

            disk.free = 10**10
            await retention.sweep()

        assert not retention.holds("shop") and not retention.shortage
        assert [(line["event"], line.get("cause")) for line in lines] == [
            ("refusing events", cause),
            ("there is room again for all sources", None),
        ]


async def test_junk_stays_within_its_share_and_evicts_no_history(gateway):
    gateway.config["max_disk"] = "2MB"
    await gateway.start()
    await gateway.send(track())
    for _ in range(60):
        await gateway.send(*(event | {"userId": None} for event in bulky(5, 20_000)))

    ledger = await ledger_when(gateway, lambda ledger: ledger["quarantine"]["bytes"] <= 200_000)
    assert ledger["quarantine"]["events"] + ledger["quarantine"]["evicted"] == 300
    assert (ledger["rejected"], ledger["history"]["evicted"]) == (300, 0)
