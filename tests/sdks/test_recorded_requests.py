"""Requests recorded from real SDKs, browsers among them, sent again byte for byte."""

import base64
import gzip
import json

from tests.harness import KEY, ROOT

LINES = gzip.decompress((ROOT / "tests/data/sdk-requests.jsonl.gz").read_bytes()).splitlines()
RECORDED = list(map(json.loads, LINES))
STAMPS = ("timestamp", "originalTimestamp", "writeKey", "properties", "traits")


def events_in(body):
    value = json.loads(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body)
    return value.get("batch", [value])


def mended(value):
    """With null for NaN, and U+FFFD for half an emoji."""
    text = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return json.loads(text.decode("utf-16", "replace"), parse_constant=lambda _: None)


async def test_every_recorded_request_is_answered_and_its_events_arrive_whole(gateway, receiver):
    await gateway.start()
    sent = []
    for request in RECORDED:
        body = base64.b64decode(request["body_base64"] or "")
        headers = {
            name.lower(): value
            for name, value in request["headers"].items()
            if name.lower() not in ("content-length", "transfer-encoding")
        }
        answer = await gateway.request(
            request["method"], request["path"], data=body or None, headers=headers
        )

        assert answer.status == (204 if request["method"] == "OPTIONS" else 200), request["path"]
        assert answer.headers.get("Access-Control-Allow-Origin") == headers.get("origin")
        if asked := headers.get("access-control-request-headers"):
            assert answer.headers["Access-Control-Allow-Headers"] == asked
        if request["events"]:
            assert answer.json == {"success": True}
            sent += events_in(body)

    ledger = await gateway.settled()
    assert ledger["accepted"] == len(sent) == sum(request["events"] for request in RECORDED)
    assert KEY not in json.dumps(receiver.events)
    for before, after in zip(sent, receiver.events, strict=True):
        kept = {key: value for key, value in before.items() if key not in STAMPS}
        assert kept.items() <= after.items()
        assert after["originalTimestamp"] == before.get(
            "originalTimestamp", before.get("timestamp")
        )
        for section in ("properties", "traits"):
            assert after.get(section) == mended(before.get(section))
