"""Alerts start once, end once, and quote no values."""

import asyncio
import sqlite3
from contextlib import closing

from gateway.alerts import audited
from gateway.alerts.alerter import Alerter
from gateway.alerts.conditions import Conditions
from gateway.config.model import Alerts
from gateway.store import audit
from gateway.store.audit import HOUR, Seen
from gateway.store.objects import Objects
from tests.harness import track, until
from tests.quality.test_auditor import SHOP as SOURCE
from tests.quality.test_auditor import open_auditor, store_all
from tests.quality.traffic import PLAN
from tests.store.support import Clock

DISK = {"used_bytes": 1, "limit_bytes": 100, "error": None, "shortage": None}
SHOP = {"shop": {"accepted": 0, "dropped": 0, "violating": 0}}


def told(channel, kind):
    return [message["state"] for message in channel.events if message["kind"] == kind]


async def test_violations_alert_once_and_end_once_across_an_outage(gateway, make_receiver):
    hook, slack = await make_receiver(), await make_receiver()
    channels = {"hook": {"url": hook.url}, "slack": {"type": "slack", "url": slack.url}}
    gateway.config["alerts"] = {
        "channels": channels,
        "every": "50ms",
        "quiet_after": "3s",
        "rate_window": "3s",
        "min_events": 5,
    }
    gateway.use_plan(PLAN)
    hook.answer = 503
    await gateway.start()

    async def has_started():
        await gateway.send(*(track("<!channel>", card="4242-secret") for _ in range(5)))
        return len(slack.events) >= 2

    await until(has_started)
    await slack.wait_for(4)
    hook.answer = 200
    await hook.wait_for(4)

    for kind in ("new_violation", "violation_rate"):
        assert told(hook, kind) == ["started", "ended"]
    sent = b"".join(attempt.body for attempt in hook.attempts + slack.attempts)
    assert b"4242" not in sent
    assert 'Alert: shop has a new violation in "&lt;!channel&gt;"' in "".join(
        m["text"] for m in slack.events
    )


async def test_a_failing_destination_alerts_once_across_a_restart(gateway, receiver, make_receiver):
    hook = await make_receiver()
    gateway.config["alerts"] = {
        "channels": {"hook": {"url": hook.url}},
        "every": "50ms",
        "failing_for": "2s",
        "lag": "200ms",
    }
    receiver.answer = 503
    await gateway.start()
    await gateway.send(track())
    await hook.wait_for(2)

    async def are_saved():
        return b"destination_failing" in b"".join(
            p.read_bytes() for p in gateway.data.glob("jobs.db*")
        )

    await until(are_saved)
    await gateway.stop()
    await gateway.start()
    await asyncio.sleep(0.2)
    assert len((await gateway.admin("GET", "/v2/alerts")).json) == 2
    receiver.answer = 200
    await hook.wait_for(4)

    for kind in ("destination_failing", "destination_lagging"):
        assert told(hook, kind) == ["started", "ended"]
    assert (await gateway.cli("alerts", "--test")).returncode == 0


def holding(active=(), **disk):
    ledger = {"sources": SHOP, "destinations": {}, "disk": DISK | disk}
    return Conditions(0).holding(Alerts(), 0, ledger, {a.id: a for a in active})


def test_the_disk_alerts_once_while_it_hovers():
    assert not holding(used_bytes=74)
    active = holding(used_bytes=76)
    assert [a.id for a in holding(active, used_bytes=74)] == ["disk_filling"]
    assert not holding(active, used_bytes=50)


def test_a_store_that_refuses_events_says_why():
    (alert,) = holding(shortage="the file system is nearly full")
    assert alert.text == "the store is refusing events: the file system is nearly full"


def from_audit(now, active=(), started=0, **rows):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.executescript(audit.MIGRATIONS[0])
        audit.add(db, rows, 0, HOUR)
        return audited.holding(db, Alerts(), now, started, SHOP, {a.id for a in active})


def test_only_a_regular_event_is_missed():
    events = [
        Seen(1, "shop", "track", "Regular", 1, 0, 30 * HOUR, 0),
        Seen(2, "shop", "track", "Bursty", 1, 0, 30 * HOUR, 29 * HOUR),
        Seen(3, "removed", "track", "Regular", 1, 0, 30 * HOUR, 0),
    ]

    assert not from_audit(31 * HOUR - 1, events=events)
    (alert,) = from_audit(32 * HOUR, events=events)
    assert 'shop has sent no "Regular" since' in alert.text
    assert not from_audit(32 * HOUR, started=32 * HOUR - 1, events=events)
    assert from_audit(32 * HOUR, [alert], started=32 * HOUR - 1, events=events) == [alert]


def violations(ids, last=0):
    kinds = [(n, 1, "T", "[]", f"fault {n}", 0, last, "[]") for n in ids]
    return {"events": [Seen(1, "shop", "track", "E", 1, 0, 0, 0)], "kinds": kinds}


def test_a_violation_alerts_from_when_it_is_new_until_it_is_quiet():
    active, lasting = from_audit(1, **violations([255])), violations([255], last=2 * HOUR)

    assert len(active) == 1 and from_audit(2 * HOUR, active, **lasting) == active
    assert not from_audit(2 * HOUR, **lasting)
    assert not from_audit(4 * HOUR, active, **lasting)


def test_a_flood_of_new_kinds_is_a_few_alerts():
    active = from_audit(1, **violations(range(500)))

    assert (len(active), active[-1].text) == (21, "shop has 480 more new violations")
    later = from_audit(2, active, **violations(range(5, 500)))
    assert {alert.id for alert in later} < {alert.id for alert in active}


async def test_the_audit_saves_early_only_when_an_alert_would_change(tmp_path):
    async def ledger():
        return {"sources": SHOP, "destinations": {}, "disk": DISK}

    clock, objects = Clock(), Objects(tmp_path / "jobs.db")
    async with objects.db, open_auditor(tmp_path, clock) as (store, auditor):
        alerter = Alerter(objects, auditor, ledger, clock)
        await store_all(store, SOURCE, [track()])
        await auditor.catch_up()
        await alerter.check()
        (alert,) = alerter.active

        clock.now += HOUR // 2
        async with auditor.writing:  # so a check that asked for a save would never end
            await store_all(store, SOURCE, [track()])
            await asyncio.wait_for(alerter.check(), 10)
            clock.now += HOUR // 2 + 1  # by what is saved, the violation has stopped
        await alerter.check()

        assert alerter.active == [alert]
