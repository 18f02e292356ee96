"""Both vendors' server SDKs, unchanged but for their address."""

import asyncio
import shutil
from pathlib import Path

import pytest
from rudderstack.analytics.client import Client as Rudder
from segment.analytics.client import Client as Segment

from tests.harness import KEY

NODE = Path(__file__).with_name("node")
PLAN = """
events:
  Order Completed:
    properties: {total: {type: number, required: true}, note: string}
identify:
  properties: {email: {type: string, format: email}}
"""


def make_calls(client):
    client.track("u1", "Order Completed", {"total": 19.5, "note": "café ☕"})
    client.track("u1", "Order Completed", {"total": float("nan"), "note": "hi \ud83d"})
    client.identify("u1", {"email": "not an address"})
    client.page("u1", name="Home")
    client.screen("u1", name="Cart")
    client.group("u1", "g1", {"name": "Example"})
    client.alias("u0", "u1")
    client.shutdown()


async def assert_the_calls_arrived(gateway, receiver):
    ledger = await gateway.settled()
    assert (ledger["received"], ledger["accepted"], ledger["violating"]) == (7, 7, 2)
    by_kind = {e.get("properties", {}).get("note", e["type"]): e for e in receiver.events}
    verdicts = {
        kind: [v["message"] for v in event["context"].get("violationErrors", [])]
        for kind, event in by_kind.items()
    }
    assert verdicts == {
        "café ☕": [],
        "hi \ufffd": ["must be number"],
        "identify": ['must match format "email"'],
        **{kind: [] for kind in ("page", "screen", "group", "alias")},
    }
    assert by_kind["hi \ufffd"]["properties"]["total"] is None
    assert all(event["userId"] == "u1" and event["timestamp"] for event in receiver.events)


@pytest.mark.parametrize(("sdk", "gzip"), [(Rudder, True), (Segment, False), (Segment, True)])
async def test_a_python_sdk(gateway, receiver, sdk, gzip):
    gateway.use_plan(PLAN)
    await gateway.start()
    errors = []
    client = sdk(KEY, host=gateway.url, gzip=gzip, on_error=lambda *error: errors.append(error))
    await asyncio.to_thread(make_calls, client)

    assert not errors
    await assert_the_calls_arrived(gateway, receiver)


@pytest.mark.skipif(
    not (shutil.which("node") and (NODE / "node_modules").exists()),
    reason="the Node SDKs are not installed; with Node and npm present, `make test` does that",
)
@pytest.mark.parametrize("vendor", ["rudderstack", "segment"])
async def test_a_node_sdk(gateway, receiver, vendor):
    gateway.use_plan(PLAN)
    await gateway.start()
    node = await asyncio.create_subprocess_exec("node", NODE / "send.js", vendor, gateway.url, KEY)

    assert await node.wait() == 0
    await assert_the_calls_arrived(gateway, receiver)
