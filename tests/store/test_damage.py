"""A damaged store is set aside and counted, and the gateway carries on."""

import os
import sqlite3
from contextlib import closing

import pytest

from gateway.store.salvage import salvage
from gateway.store.schema import MIGRATIONS
from tests.delivery.support import bulky, fates, ids, ledger_when
from tests.harness import track


@pytest.fixture
async def backlog(gateway, receiver):
    """160 pending events, in forty blocks of a stopped gateway."""
    receiver.answer, events = 429, bulky(160, 1200)
    await gateway.start()
    for start in range(0, 160, 4):
        await gateway.send(*events[start : start + 4])
    await gateway.stop()
    receiver.answer = 200
    return events


def edit(gateway, script):
    with closing(sqlite3.connect(gateway.data / "log.db")) as db:
        db.executescript(script)


async def test_an_unreadable_block_is_set_aside_and_counted_dead(gateway, receiver, backlog):
    edit(gateway, "UPDATE blocks SET body = substr(body, 1, 99) WHERE first = 4")
    await gateway.start()

    assert await fates(gateway) == {"delivered": 156, "dead": 4}
    assert receiver.ids == ids(backlog[:4] + backlog[8:])
    assert (await gateway.ledger())["disk"]["damaged_events"] == 4
    await gateway.stop()
    with closing(sqlite3.connect(gateway.data / "log.db")) as db:
        assert db.execute("SELECT first FROM damaged").fetchall() == [(4,)]


async def test_unreadable_bookkeeping_loses_no_event(gateway, receiver, backlog):
    edit(
        gateway,
        "UPDATE routes SET destinations = '[\"ho'; UPDATE marks SET ahead = '[1,';"
        "UPDATE seen SET keys = x'010203'",
    )
    await gateway.start()

    assert await fates(gateway) == {"delivered": 160}
    assert receiver.ids == ids(backlog)


async def assert_rebuilt(gateway, receiver, backlog):
    await ledger_when(gateway, lambda ledger: ledger["disk"]["damaged_files"] == 1)
    await ledger_when(gateway, lambda ledger: not ledger["disk"]["error"])
    await gateway.send(later := track())
    outcome = await fates(gateway)
    assert outcome["dead"] and outcome["delivered"] == len(receiver.ids) == 161 - outcome["dead"]
    assert receiver.ids == [i for i in ids([*backlog, later]) if i in receiver.ids]
    assert len(receiver.ids) > 40 and list(gateway.data.glob("log.db.damaged-*"))
    await gateway.stop()
    await gateway.start()
    assert await fates(gateway) == outcome


async def test_a_file_that_was_cut_short_gives_up_what_it_still_holds(gateway, receiver, backlog):
    path = gateway.data / "log.db"
    os.truncate(path, path.stat().st_size * 2 // 3)
    await gateway.start()

    await assert_rebuilt(gateway, receiver, backlog)


async def test_damage_that_is_found_while_serving_is_salvaged_too(gateway, receiver, backlog):
    path = gateway.data / "log.db"
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2 // 4096 * 4096)
        file.write(b"\xff" * 4096 * 6)
    await gateway.start()

    await assert_rebuilt(gateway, receiver, backlog)


async def test_a_file_that_is_no_database_is_kept_and_replaced(gateway):
    gateway.data.mkdir()
    (gateway.data / "log.db").write_bytes(junk := b"junk" * 5000)
    await gateway.start()
    await gateway.send(track())

    assert await fates(gateway) == {"delivered": 1}
    assert [file.read_bytes() for file in gateway.data.glob("log.db.damaged-*")] == [junk]


async def test_a_salvage_without_room_fails_instead_of_saving_a_part(gateway, backlog):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as fresh:
        fresh.executescript(";".join([*MIGRATIONS, "PRAGMA max_page_count = 25"]))

        with pytest.raises(sqlite3.OperationalError, match="full"):
            salvage(gateway.data / "log.db", fresh)
