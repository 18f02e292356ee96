"""Passing events on to a vendor or to another gateway."""

from aiohttp import encode_basic_auth

from tests.delivery.support import fates, ids, many, state_when
from tests.harness import KEY, track, until

LATE_CLOCK = {"originalTimestamp": "2020-01-01T00:00:00.000Z", "sentAt": "2020-01-01T00:00:30.000Z"}


def relay_two_sources(gateway):
    gateway.config["sources"]["app"] = {"write_key": "app-key", "destinations": ["hook"]}
    gateway.destination |= {"type": "relay", "vendor": "segment", "write_keys": {"shop": "up"}}


async def test_each_source_goes_upstream_under_its_own_key(gateway, receiver):
    relay_two_sources(gateway)
    await gateway.start()
    await gateway.send(from_shop := track() | LATE_CLOCK)
    await gateway.send(from_app := track(), key="app-key")
    await receiver.wait_for(2)

    assert {(a.path, a.headers["Authorization"], *ids(a.events)) for a in receiver.attempts} == {
        ("/v1/batch", encode_basic_auth("up"), from_shop["messageId"]),
        ("/v1/batch", encode_basic_auth("app-key"), from_app["messageId"]),
    }
    assert all("sentAt" not in event and "timestamp" in event for event in receiver.events)


async def test_one_refused_key_is_an_outage_of_that_source_alone(gateway, receiver):
    async def refuse_shop_between_successes(delivery):
        if delivery.headers["Authorization"] != encode_basic_auth("up"):
            return 200
        if "refuses every event" not in gateway.log:
            goal = len(receiver.events) + 1
            await gateway.send(track(), key="app-key")
            await receiver.wait_for(goal)
        return 400

    relay_two_sources(gateway)
    receiver.answer = refuse_shop_between_successes
    await gateway.start()
    await gateway.send(*many(22))
    await until(lambda: "refuses every event" in gateway.log)
    await gateway.send(track(), key="app-key")

    state = await state_when(gateway, lambda state: state["pending"] == 22)
    assert (state["dead"], state["state"]) == (0, "failing")


async def test_segments_size_limits_are_kept(gateway, receiver):
    gateway.destination |= {"type": "relay", "vendor": "segment"}
    await gateway.start()
    await gateway.send(track(text="x" * 33_000), *(fitting := many(40, text="x" * 30_000)))

    assert await fates(gateway) == {"delivered": 40, "dead": 1}
    assert ids(event for a in receiver.attempts for event in a.events) == ids(fitting)
    assert max(len(attempt.body) for attempt in receiver.attempts) <= 500_000


async def test_a_second_gateway_sees_the_clients_address_time_and_switches(
    gateway, receiver, make_gateway, make_receiver
):
    upstream = make_gateway(far := await make_receiver())
    upstream.source["write_key"] = "up"
    relay = {"type": "relay", "vendor": "gateway", "url": upstream.url, "gzip": True}
    gateway.config["destinations"]["next"] = relay | {"write_keys": {"shop": "up"}}
    gateway.config["trusted_proxies"] = ["127.0.0.1"]
    gateway.source["destinations"].append("next")
    await upstream.start()
    await gateway.start()
    events = [
        track() | LATE_CLOCK,
        track() | {"context": {"ip": "192.0.2.1"}, "integrations": {"All": False, "hook": True}},
        track() | {"integrations": {"All": False}},
    ]
    await gateway.post("/v1/batch", {"batch": events}, KEY, {"X-Forwarded-For": "203.0.113.9"})

    assert await fates(gateway, "next") == {"delivered": 3}
    assert await fates(upstream) == {"delivered": 2, "filtered": 1}
    assert [event["context"]["ip"] for event in far.events] == ["203.0.113.9", "192.0.2.1"]
    assert far.events[0]["timestamp"] == receiver.events[0]["timestamp"]
    assert not far.events[0]["timestamp"].startswith("2020")
    assert far.events[1]["integrations"] == events[1]["integrations"]
