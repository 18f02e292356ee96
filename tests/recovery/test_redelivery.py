"""Dead letters, pausing, and sending a range again."""

import asyncio
from datetime import UTC, datetime

from tests.harness import track, until

FATES = ("delivered", "dead", "discarded", "pending")


async def fates(gateway, name="hook"):
    own = (await gateway.settled())["destinations"][name]
    return [own[fate] for fate in FATES]


async def indexed(gateway):
    async def check():
        return not (await gateway.ledger())["entities"]["behind"]

    await until(check)


async def test_dead_letters_are_browsed_retried_and_discarded(api, gateway, receiver):
    bad = {"a", "b", "c"}
    receiver.answer = lambda sent: 400 if bad & {e["userId"] for e in sent.events} else 200
    await gateway.send(*(events := [track(user=user) for user in "abcd"]))
    assert await fates(gateway) == [1, 3, 0, 0]
    letters = {d["payload"]["userId"]: d for d in (await api("GET /v2/dead-letters"))["data"]}
    assert (letters["a"]["reason"], letters["a"]["event"]) == ("HTTP 400", "Order Completed")

    bad.remove("a")
    await api.job("POST /v2/dead-letters/discard", {"ids": [letters["c"]["id"]]})
    assert (await api.job("POST /v2/dead-letters/retry", {"destination": "hook"}))["count"] == 2

    assert await fates(gateway) == [2, 1, 1, 0]
    assert receiver.ids == [events[3]["messageId"], events[0]["messageId"]]
    (again,) = (await api("GET /v2/dead-letters"))["data"]
    assert (again["offset"], (await gateway.ledger())["received"]) == (1, 4)
    await indexed(gateway)
    for user, state in (("a", "delivered"), ("b", "dead"), ("c", "discarded")):
        (entry,) = (await api(f"GET /v2/entities/user/{user}"))["entries"]
        assert entry["deliveries"][0]["state"] == state


async def test_a_paused_destination_keeps_its_events_across_a_restart(api, gateway, receiver):
    assert (await gateway.cli("destinations", "pause", "hook")).returncode == 0
    await gateway.send(track())
    await gateway.stop()
    await gateway.start()
    await gateway.reload()

    hook = (await gateway.ledger())["destinations"]["hook"]
    assert (hook["state"], hook["pending"], receiver.attempts) == ("paused", 1, [])
    await api("POST /v2/destinations/hook/resume")
    assert await fates(gateway) == [1, 0, 0, 0]


async def test_a_range_is_sent_again_and_counted_beside_the_ledger(
    api, gateway, receiver, make_receiver
):
    await gateway.send(track())
    await asyncio.sleep(0.01)
    since = datetime.now(UTC).isoformat()
    off = track() | {"integrations": {"All": False}}
    await gateway.send(wanted := track(), off, hidden := track("Hidden"), {"type": "track"})
    await gateway.settled()
    late = await make_receiver()
    gateway.config["destinations"]["late"] = {
        "type": "webhook",
        "url": late.url,
        "exclude": {"events": ["Hidden"]},
    }
    gateway.source["destinations"].append("late")
    await gateway.reload()

    for name, count in (("hook", 2), ("late", 1)):
        assert (await api.job(f"POST /v2/destinations/{name}/resend", {"since": since}))[
            "count"
        ] == count
    await receiver.wait_for(5)
    assert receiver.events[3:] == receiver.events[1:3]
    assert receiver.ids[3:] == [wanted["messageId"], hidden["messageId"]]
    assert await late.wait_for(1) == [receiver.events[1]]

    async def counted():
        return (await gateway.ledger())["destinations"]["hook"]["resends"]["delivered"] == 2

    await until(counted)
    assert (await fates(gateway), await fates(gateway, "late")) == ([3, 0, 0, 0], [0, 0, 0, 0])
    assert (await api("GET /v2/sources/shop/metrics"))["total"] == 4
    await indexed(gateway)
    assert len((await api("GET /v2/entities/user/u1"))["entries"]) == 4
