"""Several write keys for a source, and its rate limit."""

import aiohttp

from gateway.ingest.allowance import Allowance
from tests.harness import KEY, track


async def test_a_key_is_rotated_without_a_gap_and_a_relay_sends_the_first(gateway, receiver):
    gateway.source["write_key"] = ["new", KEY]
    gateway.destination |= {"type": "relay", "vendor": "gateway"}
    await gateway.start()
    await gateway.send(event := track())
    await gateway.send(event, track(), key="new")
    assert (await gateway.settled())["duplicate"] == 1
    sent_as = {attempt.headers["Authorization"] for attempt in receiver.attempts}
    assert sent_as == {aiohttp.encode_basic_auth("new")}
    settings = await gateway.request("GET", f"/sourceConfig?writeKey={KEY}")
    assert settings.json["source"]["writeKey"] == KEY

    gateway.source["write_key"] = "new"
    await gateway.reload()
    assert (await gateway.post("/v1/track", track())).status == 401
    await gateway.send(track(), key="new")


async def test_a_source_over_its_limit_waits_on_every_route_and_others_do_not(gateway):
    gateway.source |= {"write_key": [KEY, "second"], "rate_limit": 1, "rate_burst": 5}
    gateway.config["sources"]["app"] = {"write_key": "app"}
    await gateway.start()
    await gateway.send(*(track() for _ in range(1000)))
    await gateway.reload()

    for answer in (
        await gateway.post("/v1/track", track(), key="second"),
        await gateway.post("/v1/batch", {"writeKey": KEY, "batch": [track()]}, key=None),
        await gateway.request("GET", f"/pixel/v1/track?writeKey={KEY}&userId=u&event=E"),
    ):
        assert answer.status == 429 and 500 < int(answer.headers["Retry-After"]) <= 996
    await gateway.send(track(), key="app")
    ledger = await gateway.ledger()
    assert (ledger["received"], ledger["refused"]) == (1001, {"rate_limited": 3})

    del gateway.source["rate_limit"], gateway.source["rate_burst"]
    await gateway.reload()
    await gateway.send(track())


def test_an_allowance_keeps_the_average_and_saves_up_only_the_burst():
    allowance = Allowance(rate=10, burst=20, now=0)
    allowance.charge(19, now=1000)
    assert allowance.wait(1000) == 0
    allowance.charge(100, now=1000)
    assert (allowance.wait(1000), allowance.wait(1010)) == (10, 0)
