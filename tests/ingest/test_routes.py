"""The wire protocol: routes, write keys, replies, settings endpoints and CORS."""

import base64
import gzip
import json

import pytest

from tests.harness import KEY, track

KINDS = ("track", "identify", "page", "screen", "group", "alias")


async def test_a_single_route_sets_the_type_with_or_without_a_slash(gateway, receiver):
    await gateway.start()
    paths = [(k, f"/v1/{name}{end}") for k in KINDS for name in (k, k[0]) for end in ("", "/")]
    for _, path in paths:
        answer = await gateway.post(path, track() | {"type": "other"})
        assert (answer.status, answer.body) == (200, b'{"success":true}')

    assert [e["type"] for e in await receiver.wait_for(len(paths))] == [kind for kind, _ in paths]


async def test_every_batch_route_takes_plain_and_gzipped_bodies_of_any_content_type(gateway):
    await gateway.start()
    for path in ("/v1/batch", "/v1/b", "/v1/import", "/v1/import/", "/beacon/v1/batch"):
        for encoding, pack in (("identity", bytes), ("GZIP", gzip.compress)):
            body = pack(json.dumps({"batch": [track(), track()]}).encode())
            headers = {"Content-Encoding": encoding, "Content-Type": "text/plain"}
            assert (await gateway.post(path, body, headers=headers)).status == 200

    assert (await gateway.ledger())["accepted"] == 20


async def test_the_key_is_found_in_three_places_and_never_forwarded(gateway, receiver):
    await gateway.start()
    no_colon = {"Authorization": "basic " + base64.b64encode(KEY.encode()).decode()}
    keyed = {"writeKey": KEY}
    for path, body, headers in (
        ("/v1/track", track(), no_colon),
        (f"/v1/track?writeKey={KEY}", track(), {}),
        ("/v1/t", track() | keyed, {}),
        ("/v1/t", track() | keyed | {"custom": 1}, {}),
        ("/v1/b", {"batch": [track() | keyed]} | keyed, {"Authorization": "Bearer oauth"}),
    ):
        assert (await gateway.post(path, body, None, headers)).status == 200

    assert KEY not in json.dumps(await receiver.wait_for(5))


async def test_refusals_have_the_status_and_fields_that_sdks_act_on(gateway):
    gateway.config["sources"]["old"] = {"write_key": "old-key", "enabled": False}
    await gateway.start()
    for key, path, body, status, words in (
        (None, "/v1/track", track(), 401, "invalid write key"),
        ("wrong", "/v1/track", track() | {"writeKey": KEY}, 401, "invalid write key"),
        (None, "/v1/track", track() | {"writeKey": [KEY]}, 401, "invalid write key"),
        ("old-key", "/v1/track", track(), 404, "source is disabled"),
        (KEY, "/v1/track", b"{oops", 400, "not a JSON object"),
        (KEY, "/v1/batch", {"events": []}, 400, '"batch" list'),
        (KEY, "/v1/merge", track(), 404, "no such route"),
    ):
        answer = await gateway.post(path, body, key, {"Origin": "https://shop.example"})
        assert answer.status == status
        assert answer.json["success"] is False and answer.json["code"]
        assert words in answer.json["message"]
        assert answer.headers["Access-Control-Allow-Origin"] == "https://shop.example"
        assert answer.headers["Access-Control-Allow-Credentials"] == "true"
        assert "Retry-After" in answer.headers["Access-Control-Expose-Headers"]

    assert (await gateway.post("/v1/batch", {"batch": []})).status == 200
    assert (await gateway.post("/v1/m", {"series": []}, None)).status == 200
    assert (await gateway.request("GET", "/v1/track")).status == 405
    ledger = await gateway.ledger()
    assert (ledger["received"], ledger["rejected"]) == (2, 2)  # the two bodies with a good key


async def test_pixels_always_answer_with_a_gif(gateway, receiver):
    await gateway.start()
    data = json.dumps({"writeKey": KEY, "userId": "u1", "traits": {"age": 7, "note": "???>>>"}})
    for path in (
        f"/pixel/v1/track?writeKey={KEY}&anonymousId=a&event=Mail+Opened&properties.a.b=1",
        f"/v1/pixel/identify?data={base64.b64encode(data.encode()).decode()}",
        f"/v1/pixel/identify?data={base64.urlsafe_b64encode(data.encode()).decode().rstrip('=')}",
        "/pixel/v1/page?writeKey=wrong&userId=u1",
        f"/pixel/v1/track?writeKey={KEY}",
        f"/v1/pixel/track?writeKey={KEY}&data=%ff%00",
    ):
        answer = await gateway.request("GET", path)
        assert (answer.status, answer.body[:6]) == (200, b"GIF89a")

    ledger = await gateway.settled()
    assert (ledger["accepted"], ledger["rejected"]) == (3, 2)
    opened, *identified = receiver.events
    assert (opened["event"], opened["properties"]) == ("Mail Opened", {"a": {"b": "1"}})
    assert [event["traits"] for event in identified] == [{"age": 7, "note": "???>>>"}] * 2


async def test_settings_endpoints_point_sdks_at_the_gateway(gateway):
    await gateway.start()
    for path in ("/sourceConfig", "/sourceConfig/"):
        source = (await gateway.request("GET", f"{path}?writeKey={KEY}")).json["source"]
        assert (source["enabled"], source["writeKey"], source["destinations"]) == (True, KEY, [])
    assert (await gateway.request("GET", f"/v1/projects/{KEY}/settings")).json == {
        "integrations": {
            "Segment.io": {
                "apiKey": KEY,
                "apiHost": f"127.0.0.1:{gateway.port}/v1",
                "protocol": "http",
            }
        },
        "metrics": {"sampleRate": 0},
    }
    assert (await gateway.request("GET", "/v1/projects/wrong/settings")).status == 401


async def test_a_source_serves_its_own_settings_files_but_keeps_the_traffic(gateway):
    tool = {"id": "d1", "name": "Heatmaps", "enabled": True}
    rudder = {"source": {"destinations": [tool], "dataplanes": {"US": [{"url": "elsewhere"}]}}}
    segment = {"integrations": {"Heatmaps": {"id": 7}, "Segment.io": {"apiHost": "elsewhere"}}}
    (gateway.folder / "rs.json").write_text(json.dumps(rudder))
    (gateway.folder / "sg.json").write_text(json.dumps(segment))
    gateway.source["sdk_settings"] = {"rudderstack": "rs.json", "segment": "sg.json"}
    gateway.config["public_url"] = "https://t.example.com"
    await gateway.start()

    source = (await gateway.request("GET", f"/sourceConfig?writeKey={KEY}")).json["source"]
    assert source["destinations"] == [tool] and "dataplanes" not in source
    assert (await gateway.request("GET", f"/v1/projects/{KEY}/settings")).json["integrations"] == {
        "Heatmaps": {"id": 7},
        "Segment.io": {"apiKey": KEY, "apiHost": "t.example.com/v1", "protocol": "https"},
    }


@pytest.mark.parametrize(
    ("proxies", "expected"),
    [([], "127.0.0.1"), (["127.0.0.1"], "10.0.0.9"), (["127.0.0.1", "10.0.0.0/8"], "203.0.113.7")],
)
async def test_forwarded_for_is_believed_only_from_our_proxies(
    gateway, receiver, proxies, expected
):
    gateway.config["trusted_proxies"] = proxies
    await gateway.start()
    event = track() | {"request_ip": "192.0.2.1", "context": {"ip": "192.0.2.2"}}
    hops = {"X-Forwarded-For": "198.51.100.1, 203.0.113.7, 10.0.0.9"}
    await gateway.post("/v1/track", event, headers=hops)

    [arrived] = await receiver.wait_for(1)
    assert (arrived["request_ip"], arrived["context"]["ip"]) == (expected, "192.0.2.2")
