"""Seeded junk for every ingest route. The receiver fails on any body that is not strict JSON."""

import gzip
import json
import random
from urllib.parse import quote

from tests.harness import KEY, ROOT, track

PATHS = ("/v1/track", "/v1/i", "/v1/page", "/v1/alias", "/v1/batch", "/v1/b")
FIELDS = (
    *("type", "event", "name", "userId", "anonymousId", "messageId", "properties", "traits"),
    *("context", "integrations", "timestamp", "originalTimestamp", "sentAt", "writeKey", "batch"),
)
VALUES = (
    *(None, True, 0, -1.5, 10**30, float("inf"), "", " ", "\0", "\ud800", "track", "identify", "é"),
    *("0001-01-01T00:00:00+23:59", "2027-01-02", [], [[]], [{}], {}, {"": None}, {"All": False}),
    *({"traits": 1}, {"traits": {"email": 1}}, {"products": [{"price": "x"}, 1]}, {"a.b/~": {}}),
)
SPLINTERS = (
    *(
        b'"',
        b"\\",
        b"{",
        b"}",
        b"[",
        b"]",
        b",",
        b":",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"\xed\xa0\x80",
    ),
    *(b"NaN", b"1e999", b"e999", rb"\ud83d", rb"\u00", b"null", b" ", b"[" * 200, b"9" * 400),
)


def junk_event(rng):
    event = track(order_id="o1", total=12.5, currency="EUR") | {"context": {"screen": {"width": 9}}}
    return event | {rng.choice(FIELDS): rng.choice(VALUES) for _ in range(rng.randrange(4))}


def junk_body(rng, is_batch):
    value = junk_event(rng)
    if is_batch:
        extra = {rng.choice(FIELDS): rng.choice(VALUES)}
        value = {"batch": [junk_event(rng) for _ in range(rng.randrange(5))]} | extra
    body = bytearray(json.dumps(value, indent=rng.choice([None, None, 1])).encode())
    for _ in range(rng.choice([0, 0, 1, 1, 3])):
        at = rng.randrange(len(body))
        body[at : at + rng.randrange(2)] = rng.choice(SPLINTERS)
    return bytes(body)


async def test_no_input_gives_a_500_or_invalid_json_downstream(gateway, receiver):
    plan = (ROOT / "plans/shop.yaml").read_text()
    gateway.use_plan(plan)
    strict = {"write_key": "strict", "settings": {"mode": "strict"}}
    gateway.config["sources"] |= {
        "strict": gateway.source | strict | {"destinations": ["hook", "bare", "relay"]},
        "unplanned": {"write_key": "unplanned", "destinations": ["hook"]},
    }
    gateway.config["destinations"] |= {
        "bare": gateway.destination | {"annotations": False},
        "relay": gateway.destination | {"type": "relay", "vendor": "segment"},
    }
    await gateway.start()
    rng = random.Random(1)
    for _ in range(3000):
        path, key = rng.choice(PATHS), rng.choice([KEY, "strict", "unplanned", None])
        body, headers = junk_body(rng, "/b" in path), {}
        if rng.random() < 0.1:
            field = rng.choice(["data", "userId", "context.a", "."])
            answer = await gateway.request(
                "GET", f"/v1/pixel/page?writeKey={key}&{field}={quote(body)}"
            )
        else:
            if rng.random() < 0.1:
                body, headers = gzip.compress(body, mtime=0), {"Content-Encoding": "gzip"}
            answer = await gateway.post(path, body, key, headers)
        assert answer.status in (200, 400, 401), body

    ledger = await gateway.settled()
    assert ledger["accepted"] > 1000 and ledger["rejected"] > 100
    fates = ledger["destinations"].values()
    assert not any(fate["dead"] or fate["failed_attempts"] for fate in fates)
    assert len(receiver.events) == sum(fate["delivered"] for fate in fates)
