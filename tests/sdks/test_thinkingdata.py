"""ThinkingData's real Python SDK, and requests to the routes that it does not call."""

import asyncio
import base64
import gzip
import json
from datetime import datetime
from urllib.parse import urlencode

import pytest
from tgasdk.sdk import TDAnalytics, TDBatchConsumer, TDDebugConsumer, TDNetworkException

from gateway.quality.traits import apply_update
from tests.catalog.conftest import admin  # noqa: F401
from tests.harness import KEY
from tests.quality.test_acceptance import ACCEPT, reasons

PLAN = """
name: Rides
events:
  ride_ended:
    properties: {km: {type: number, required: true}, note: string}
identify:
  properties:
    tier: {type: string, required: true}
    city: string
    coins: {type: integer, minimum: 0, maximum: 10}
    tags: {type: array, items: string, min_items: 2, max_items: 3}
"""


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def record(**more):
    ride = {"#type": "track", "#event_name": "ride_ended", "#time": "2025-01-02 08:30:00"}
    return ride | {"#distinct_id": "d7", "properties": {"km": 1}} | more


def client(gateway):
    return TDAnalytics(TDBatchConsumer(gateway.url, KEY, batch=200), enable_uuid=True)


async def test_the_sdk_keeps_a_refused_batch_and_its_records_become_events(gateway, receiver):
    gateway.use_plan(PLAN)
    gateway.source |= {"time_zone": "Asia/Shanghai", "enabled": False}
    await gateway.start()
    sdk, time = client(gateway), {"#time": datetime.fromisoformat("2025-01-02 08:30:00.250")}
    first = time | {"km": 3.5, "#uuid": "one", "#ip": "192.0.2.1", "#app_id": KEY}
    for _ in range(2):
        sdk.track_first("d7", "ann", "ride_ended", "check", first)
    sdk.track("d7", None, "ride_ended", time | {"km": float("nan"), "#zone_offset": -3.5})
    sdk.track(None, None, "ride_ended")
    sdk.track_update("d7", None, "ride_ended", "e1", {"note": "late"})
    with pytest.raises(TDNetworkException):
        await asyncio.to_thread(sdk.flush)
    gateway.source["enabled"] = True
    await gateway.reload()
    await asyncio.to_thread(sdk.flush)

    ledger = await gateway.settled()
    assert [ledger[key] for key in ("accepted", "duplicate", "rejected")] == [3, 1, 1]
    ride, offset, update = sorted(receiver.events, key=lambda event: "userId" not in event)
    assert (ride["userId"], ride["anonymousId"], ride["messageId"]) == ("ann", "d7", "one")
    assert (ride["timestamp"], ride["properties"]["km"]) == ("2025-01-02T00:30:00.250Z", 3.5)
    assert ride["context"]["ip"] == "192.0.2.1"
    assert ride["context"]["thinkingdata"] == {
        "#type": "track",
        "#time": "2025-01-02 08:30:00.250",
        "#first_check_id": "check",
    }
    assert offset["timestamp"] == "2025-01-02T12:00:00.250Z"
    assert [len(e["context"]["violationErrors"]) for e in (ride, offset, update)] == [0, 1, 0]


async def test_user_operations_keep_their_meaning(gateway, receiver, admin):  # noqa: F811
    gateway.use_plan(PLAN, propagate_errors=False)
    await gateway.start()
    sdk = client(gateway)
    sdk.user_setOnce("d", "fine", {"tier": "pro", "coins": 8})
    sdk.user_setOnce("d", "fine", {"coins": 9})
    sdk.user_add("d", "fine", {"coins": 20})
    sdk.user_add("d", "fine", {"coins": -18})
    for tag in "ab":
        sdk.user_append("d", "fine", {"tags": [tag]})
    sdk.user_uniq_append("d", "fine", {"tags": ["a", "b", "c"]})
    sdk.user_unset("d", "fine", ["city"])
    sdk.user_add("d", "gone", {"coins": 99})
    sdk.user_del("d", "gone")
    sdk.user_set("d", "rich", {"tier": "pro", "coins": 6, "city": "Oslo"})
    sdk.user_add("d", "rich", {"coins": 6})
    sdk.user_set("d", "plain", {"tier": "pro"})
    sdk.user_unset("d", "plain", ["tier"])
    sdk.user_append("d", "fine", {"tags": [1]})
    sdk.user_add("d", "fine", {"gems": 1})
    await asyncio.to_thread(sdk.flush)

    ledger = await gateway.settled()
    assert (ledger["accepted"], ledger["dropped"]) == (14, 2)
    sdk.user_del("d", "fine")
    sdk.user_set("d", "fine", {"tier": "pro"})
    await asyncio.to_thread(sdk.flush)
    report = await admin.job(ACCEPT, {"source": "shop", "subject": "users"})
    assert report["total"] == 3
    found = {key: count for key, count in reasons(report, "identify").items() if count}
    assert sorted((path, count) for (_, path), count in found.items()) == [
        ("coins", 1),
        ("tier", 1),
    ]


def test_operations_apply_in_turn():
    traits = {}
    for operation, given, after in [
        ("user_setOnce", {"n": 0.1}, {"n": 0.1}),
        ("user_setOnce", {"n": 5}, {"n": 0.1}),
        ("user_add", {"n": 0.2}, {"n": 0.3}),
        ("user_append", {"l": ["a", "a"]}, {"n": 0.3, "l": ["a", "a"]}),
        ("user_append", {"l": ["a"]}, {"n": 0.3, "l": ["a", "a", "a"]}),
        ("user_uniq_append", {"l": ["b", "a"]}, {"n": 0.3, "l": ["a", "b"]}),
        ("user_add", {"n": "x", "l": None}, {"n": "x", "l": ["a", "b"]}),
    ]:
        apply_update(traits, given, {"#type": operation})
        assert traits == after


async def test_the_other_routes_and_a_dry_run(gateway, receiver, capsys):
    gateway.use_plan(PLAN)
    await gateway.start()

    async def post(path, body, **headers):
        answer = await gateway.post(path, body, None, headers)
        return answer.json if answer.status == 200 else answer.status

    def form(**fields):
        return urlencode({"appid": KEY} | fields).encode()

    for writes, km in ((False, "far"), (False, 1), (True, 2)):
        sdk = TDAnalytics(TDDebugConsumer(gateway.url, KEY, write_data=writes))
        sdk.enableLog(False)
        await asyncio.to_thread(sdk.track, "d7", None, "ride_ended", {"km": km})
    assert capsys.readouterr().out.count("/properties/km must be number") == 1
    for data in ("{", "{}"):
        assert (await post("/data_debug", form(data=data, dryRun=1)))["errorLevel"] == 2
    assert (await gateway.ledger())["received"] == 1

    item = {"appid": KEY, "data": record()}
    packed = gzip.compress(json.dumps([item, 7]).encode())
    assert await post("/sync_json", packed, compress="gzip") == {"code": 0}
    assert await post("/sync_json", [item, item | {"appid": "wrong"}]) == 401
    bad = await post("/sync_json", item | {"debug": 1, "data": record(**{"#time": "noon"})})
    assert bad["code"] == -1 and "#time" in bad["msg"]
    long = record(properties={"km": 1, "note": "é +" * 9000})
    assert await post("/sync_data", form(data_list=json.dumps([long]), client=1)) == {"code": 0}
    page = {"data": [record()], "#app_id": KEY, "#flush_time": 1000}
    query = {"data": base64.b64encode(json.dumps(page).encode()).decode()}
    assert (await gateway.request("GET", "/sync_js", params=query)).json == {"code": 0}
    assert await post("/sync_server", [0] * 50_001, appid=KEY) == 413
    assert await post("/sync_server", [record()]) == 401

    ledger = await gateway.settled()
    assert (ledger["accepted"], ledger["rejected"]) == (4, 2)
    assert receiver.events[2]["properties"] == long["properties"]
    assert receiver.events[2]["context"]["ip"] == "127.0.0.1"
    assert receiver.events[3]["sentAt"] == "1970-01-01T00:00:01.000Z"


def multipart(*fields):
    part = '--b0\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    return ("".join(part.format(*field) for field in fields) + "--b0--\r\n").encode()


async def test_a_form_may_be_multipart_as_a_browsers_beacon_is(gateway, receiver):
    await gateway.start()

    async def post(path, body, options="; boundary=b0"):
        kind = {"Content-Type": f"multipart/form-data{options}"}
        answer = await gateway.post(path, body, None, kind)
        return answer.status, answer.json["code"]

    long = record(properties={"note": "é +%41\r\n--b" * 5000})
    page = base64.b64encode(json.dumps({"data": [long], "#app_id": KEY}).encode()).decode()
    beacon = multipart(("version", "2"), ("data", page), ("data", "ignored"))
    form = multipart(("appid", KEY), ("data", json.dumps(long)))
    assert await post("/sync_js", beacon) == await post("/sync_data", form) == (200, 0)
    assert await post("/sync_data", form[:-20]) == (200, -1)
    assert await post("/sync_js", beacon, options="") == (400, "invalid_form")
    assert await post("/sync_js", multipart(*[("data", page[:4])] * 33)) == (400, "invalid_form")

    ledger = await gateway.settled()
    assert (ledger["accepted"], ledger["rejected"]) == (2, 1)
    assert [event["properties"] for event in receiver.events] == [long["properties"]] * 2


async def test_erasing_finds_rejected_records(gateway, admin):  # noqa: F811
    await gateway.start()
    late = {"#time": "late"}
    records = [
        record(**{"#account_id": "ann"}),
        record(**late),
        record(**late, **{"#account_id": "ann", "#distinct_id": None}),
        record(**late, **{"#distinct_id": "someone"}),
    ]
    await gateway.post("/sync_server", records, None, {"appid": KEY})
    cut = urlencode({"appid": KEY, "data": '{"#account_id": "ann", "#ty'}).encode()
    assert (await gateway.post("/sync_data", cut, None)).json["code"] == -1
    sent = json.dumps(records[0])
    for path, field in (
        ("/sync_data", {"misnamed": sent}),
        ("/sync_js", {"data": base64.b64encode(sent.encode()).decode()[:-7]}),
    ):
        form = urlencode({"appid": KEY} | field).encode()
        assert (await gateway.post(path, form, None)).json["code"] == -1
    assert len((await admin("GET /v2/quarantine"))["data"]) == 6

    done = await gateway.cli("erase", "--user", "ann", "--json")
    assert done.returncode == 0, done.stderr
    assert len((await admin("GET /v2/quarantine"))["data"]) == 1
