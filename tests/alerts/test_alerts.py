"""Alerts start once, end once, and quote no values."""

import asyncio

from gateway.alerts.conditions import Conditions
from gateway.config.model import Alerts
from gateway.store.audit import HOUR, KindCounts, Seen
from tests.harness import track, until
from tests.quality.traffic import PLAN

DISK = {"used_bytes": 1, "limit_bytes": 100, "error": None, "sources_refused": []}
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


def holding(now, kinds=(), events=(), active=(), started=0, **disk):
    ledger = {"sources": SHOP, "destinations": {}, "disk": DISK | disk}
    return Conditions(started).holding(
        Alerts(), now, ledger, kinds, events, {a.id: a for a in active}
    )


def test_only_a_regular_event_is_missed():
    regular = Seen(1, "shop", "track", "Regular", 1, 0, 30 * HOUR, 0)
    bursty = Seen(2, "shop", "track", "Bursty", 1, 0, 30 * HOUR, 29 * HOUR)

    assert not holding(31 * HOUR - 1, events=[regular, bursty])
    (alert,) = holding(32 * HOUR, events=[regular, bursty])
    assert 'no "Regular" since' in alert.text
    assert not holding(32 * HOUR, events=[regular], started=32 * HOUR - 1)


def test_the_disk_alerts_once_while_it_hovers():
    assert not holding(0, used_bytes=74)
    active = holding(0, used_bytes=76)
    assert [a.id for a in holding(0, active=active, used_bytes=74)] == ["disk_filling"]
    assert not holding(0, active=active, used_bytes=50)


def test_a_flood_of_new_kinds_is_a_few_alerts():
    kinds = [KindCounts(n, "shop", "track", f"E{n}", "T", (), "", 0, [], 1, 0) for n in range(500)]
    active = holding(1, kinds)

    assert (len(active), active[-1].text) == (21, "shop has 480 more new violations")
    assert {alert.id for alert in holding(2, kinds[5:], active=active)} < {a.id for a in active}
