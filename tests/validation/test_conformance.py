"""535 model-written cases, whose answers were recorded from RudderStack's transformer 1.145.0."""

import gzip
import json

import msgspec

from tests.harness import ROOT

LINES = gzip.decompress((ROOT / "tests/data/conformance.jsonl.gz").read_bytes()).splitlines()

# The transformer rounds every number to a double. These are the answers of exact arithmetic.
EXACT = {
    "big-ints-9e87e5": ["must be <= 9007199254740992"],
    "big-ints-98b5df": ["must be <= 9223372036854775807"],
    "big-ints-9fab43": ["must be <= 9223372036854775807"],
    "big-ints-238570": ["must be equal to one of the allowed values"],
    "big-ints-256909": ["must be multiple of 2"],
    "multiple-of-e9aa68": [],  # 19.99 by 0.01
    "multiple-of-4872d1": [],  # 4.35 by 0.01
    "multiple-of-6e752b": [],  # 1e21 by 1
}
# Its rule forbids other keys in the message itself, where we have added these before validating.
CLOSED_MESSAGE = "unplanned-properties-68fdb7"
STAMPS = {"receivedAt", "request_ip", "timestamp"}


def our_settings(case):
    settings = {}
    for scope, block in case.get("sourceConfig", {"global": case["settings"]}).items():
        ours = settings if scope == "global" else settings.setdefault(scope, {})
        for key, value in block.items():
            word = str(value).lower()
            if key == "allowUnplannedEvents":
                ours["unplanned_events"] = "forward" if word == "true" else "drop"
            elif key == "unplannedProperties":
                ours["unplanned_properties"] = word
            elif key == "anyOtherViolation":
                ours["other_violations"] = word
    return settings


async def test_every_recorded_case_gets_the_same_violations_in_the_same_order(gateway, receiver):
    cases = [json.loads(line) for line in LINES]
    for case in cases:
        name = case["id"]
        (gateway.folder / f"{name}.json").write_text(json.dumps(case["plan"]))
        source = {"plan": f"{name}.json", "destinations": ["hook"]}
        # One source applies the case's settings. The other shows what a dropped event violates.
        gateway.config["sources"] |= {
            name: source | {"write_key": name, "settings": our_settings(case)},
            f"{name}.free": source | {"write_key": f"{name}.free"},
        }
    await gateway.start()

    async def send_all(suffix):
        receiver.events.clear()
        for case, line in zip(cases, LINES, strict=True):
            spelt = msgspec.json.decode(line, type=dict[str, msgspec.Raw])["event"]
            await gateway.post("/v1/batch", b'{"batch":[%b]}' % spelt, case["id"] + suffix)
        await gateway.settled()
        return {event["messageId"]: event for event in receiver.events}

    enforced, annotated = await send_all(""), await send_all(".free")

    wanted, found = {}, {}
    for case in cases:
        name, message_id = case["id"], case["event"]["messageId"]
        violations = (annotated[message_id].get("context") or {}).get("violationErrors", [])
        if name in EXACT:
            wanted[name], found[name] = EXACT[name], [v["message"] for v in violations]
        elif name == CLOSED_MESSAGE:
            wanted[name] = {v["property"] for v in case["expected"]["violations"]} | STAMPS
            found[name] = {v["property"] for v in violations}
        else:
            listed = [{"property": ""} | v for v in case["expected"]["violations"]]
            wanted[name] = case["expected"]["dropped"], listed
            found[name] = message_id not in enforced, violations
    assert {
        name: (found[name], wanted[name]) for name in found if found[name] != wanted[name]
    } == {}
